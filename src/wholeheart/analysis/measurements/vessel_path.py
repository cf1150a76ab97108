"""An artery's cross-sections along its centre line."""

from dataclasses import replace

import numpy as np

from wholeheart.analysis.measurements import cross_sections as across
from wholeheart.analysis.measurements.cross_sections import RAYS, CrossSection
from wholeheart.analysis.measurements.measured_heart import (
    NO_CONTRAST,
    OUT_OF_VIEW,
    MeasuredHeart,
    UnmeasurableError,
)
from wholeheart.core.structures import Label
from wholeheart.core.vectors import unit

_CHORD_STEPS = 4  # On each side of a point: the line's direction there.
_ASTRAY = 0.16  # A ray that misses the oval by this share ran into a branch or a plaque.
_MOST_ASTRAY, _MOST_UNSEEN = 0.3, 0.1  # Shares of the rays.
_COST_PER_ADULT_MM = 0.003  # Of the diameter: what a waist must gain to count off its usual place.


class VesselPath:
    """One cross-section for each of a line's `points`, which are evenly spaced.

    `along` is the distance from the line's start, as it would be in an adult.
    """

    def __init__(
        self, subject: MeasuredHeart, label: Label, points: np.ndarray, widths: np.ndarray
    ) -> None:
        if len(points) <= 2 * _CHORD_STEPS:
            raise UnmeasurableError(f"Too little of {label.name} is labelled to follow it.")
        steps = np.linalg.norm(np.diff(points, axis=0), axis=1)
        self.along = np.append(0, steps.cumsum()) / subject.scale
        lumen = subject.labels.with_array((subject.labels.array == int(label)).view(np.uint8))
        reaches = 1.15 * widths + subject.labels.grid.spacing.max()

        def outline(centres: np.ndarray) -> tuple[np.ndarray, ...]:
            first = (np.arange(len(centres)) - _CHORD_STEPS).clip(0)
            first = first.clip(max=len(centres) - 1 - 2 * _CHORD_STEPS)
            normals = unit(centres[first + 2 * _CHORD_STEPS] - centres[first])
            directions = across.directions_across(normals)
            radii = across.cast_rays(lumen, 0.5, centres, directions, reaches)
            return normals, directions, *_oval(radii, reaches)

        # The first outlines bring the line to the middle, where it gives truer directions.
        normals, directions, radii, is_round = outline(points)
        middles = across.centroids(points[:, None] + radii[..., None] * directions, normals)
        self.points = np.where(is_round[:, None], middles, points)
        self._normals, directions, radii, is_round = outline(self.points)
        rims = self.points[:, None] + radii[..., None] * directions
        beyond = rims + 0.6 * subject.labels.grid.spacing.min() * directions
        self._is_shown = subject.shows(beyond).mean(1) >= 1 - _MOST_UNSEEN
        self._is_dark = subject.lacks_contrast((rims + self.points[:, None]) / 2)
        self._on_image = np.zeros(len(points), bool)
        if subject.image is not None:
            shifts, self._on_image = across.image_shifts(
                subject.image, rims, directions, subject.scale
            )
            radii = _oval(radii + shifts, reaches)[0]
        self._rims = self.points[:, None] + _smoothed(radii, 4)[..., None] * directions
        self._areas = across.areas(self._rims, self._normals)
        # Where a label ends, it tapers or is cut on a slant.
        self._is_whole = is_round & (self.along[-1] - self.along > 0.4 * widths / subject.scale)
        self.is_sound = self._is_whole & self._is_shown & ~self._is_dark

    def typical(self, start: float, stop: float) -> int:
        """The place of the median area between two distances."""
        places = self._sound_between(start, stop)
        return int(places[np.argsort(self._areas[places])[(len(places) - 1) // 2]])

    def narrowest(self, start: float, usual: float, stop: float) -> int:
        """The tightest place between two distances. An even tube is measured at the `usual` one."""
        return self._extreme(start, usual, stop, 1)

    def widest(self, start: float, usual: float, stop: float) -> int:
        return self._extreme(start, usual, stop, -1)

    def at(self, place: int, caveat: str | None = None) -> CrossSection:
        section = CrossSection(self._rims[place], self._normals[place], float(self._areas[place]))
        return replace(section, on_image=bool(self._on_image[place]), caveat=caveat)

    def _extreme(self, start: float, usual: float, stop: float, sign: int) -> int:
        places = self._sound_between(start, stop)
        cost = _COST_PER_ADULT_MM * abs(self.along[places] - usual)
        return int(places[np.argmin(sign * np.log(self._areas[places]) / 2 + cost)])

    def _sound_between(self, start: float, stop: float) -> np.ndarray:
        wanted = (self.along >= start) & (self.along <= stop)
        if not wanted.any():
            raise UnmeasurableError("The artery's label does not reach so far.")
        # The tightest place may lie in the part that cannot be seen.
        if self._is_shown[wanted].mean() < 0.75:
            raise UnmeasurableError(OUT_OF_VIEW)
        if self._is_dark[wanted].mean() > 0.5:
            raise UnmeasurableError(NO_CONTRAST)
        if not (wanted & self.is_sound).any():
            raise UnmeasurableError("The artery branches or ends there, so it has no one outline.")
        return np.flatnonzero(wanted & self.is_sound)


def _oval(radii: np.ndarray, reaches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The radii with strays brought to the oval that the rest lie on, and where most do."""
    radii = np.minimum(radii, 2 * reaches[:, None])
    middle = np.median(radii, axis=1, keepdims=True)
    kept = radii.clip(0.6 * middle, 1.5 * middle)
    for _ in range(4):
        oval = _smoothed(kept, 2)
        astray = abs(radii - oval) > _ASTRAY * oval
        kept = np.where(astray, oval, radii)
    return kept, (astray.mean(1) <= _MOST_ASTRAY) & (middle[:, 0] < reaches)


def _smoothed(radii: np.ndarray, lobes: int) -> np.ndarray:
    """Without the waves that have more `lobes`, such as the voxels' steps."""
    return np.fft.irfft(np.fft.rfft(radii)[:, : lobes + 1], RAYS)
