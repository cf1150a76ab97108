"""Septal defects: their axes and area, and the rims between them and the valves."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from wholeheart.analysis.anatomy.contacts import distances
from wholeheart.analysis.anatomy.corrections import PERSON
from wholeheart.analysis.anatomy.walls import Crossing
from wholeheart.analysis.measurements import cross_sections as across
from wholeheart.analysis.measurements.cross_sections import CrossSection
from wholeheart.analysis.measurements.measured_heart import (
    OUT_OF_VIEW,
    MeasuredHeart,
    UnmeasurableError,
    contacts_in,
)
from wholeheart.analysis.measurements.orifices import on_image_edges, outline_of
from wholeheart.analysis.measurements.valves import VALVES, orifice
from wholeheart.core.structures import ATRIA, BLOOD, VENTRICLES, Label, is_any
from wholeheart.core.vectors import unit
from wholeheart.core.volume import Grid, Volume, labels_on

SEPTA = {"vsd": VENTRICLES, "asd": ATRIA}
_SEPTUM_ADULT_MM = 5.0  # The narrowest place is sought this far from where the labels meet.
_FINEST_ADULT_MM = 0.9
_TILTS_DEGREES = (30, 20, 12, 6)
_LEAST_STEP_HU = 60


def defect(
    subject: MeasuredHeart, pair: tuple[Label, Label], evidence: dict[str, Any]
) -> CrossSection:
    """The opening that `evidence` tells of: on the image where it shows one, or else as drawn."""
    subject.check_trusted(*pair)
    if "diameter_mm" not in evidence:
        raise UnmeasurableError("The labels show no opening there. Draw it to have it measured.")
    position = np.array(evidence["position_mm"])
    reach = 1.6 * evidence["diameter_mm"] + 2 * _SEPTUM_ADULT_MM * subject.scale
    # An opening that a person drew, and did not just confirm, is measured as drawn.
    image = None if evidence.get("by") == PERSON and "read_as" not in evidence else subject.image
    drawn = _as_drawn(subject, image, pair, position, reach)
    found = None
    if image is not None:
        normal = unit(np.array(evidence["normal"]))
        field = _blood_field(subject, image, pair, position, reach)
        if field and (found := _narrowest(field, position, normal, reach, subject.scale)):
            found = replace(on_image_edges(found, image, subject.scale), on_image=True)
    if (found := found or drawn) is None:
        raise UnmeasurableError("Neither the scan nor the labels give it a whole outline.")
    if not subject.shows(found.rim).all():
        raise UnmeasurableError(OUT_OF_VIEW)
    return found


def rims_of(subject: MeasuredHeart, section: CrossSection) -> dict[str, float | None]:
    """The shortest way from a defect's edge to each valve that there is."""
    rims: dict[str, float | None] = dict.fromkeys(VALVES)
    for name in VALVES:
        with suppress(UnmeasurableError):
            parts = subject.shared(orifice, name)
            rims[name] = distances(section.rim, np.vstack([part.points for part in parts])).min()
    return rims


def _as_drawn(
    subject: MeasuredHeart,
    image: Volume | None,
    pair: tuple[Label, Label],
    position: np.ndarray,
    reach: float,
) -> CrossSection | None:
    patches = contacts_in(subject.around(position, reach), [pair])
    gaps = [np.linalg.norm(patch.points - position, axis=1).min() for patch in patches]
    if not gaps or min(gaps) > _SEPTUM_ADULT_MM * subject.scale:
        return None
    patch = patches[int(np.argmin(gaps))]
    if image is not None:  # Atria touch far beyond a defect, across their thin septum.
        patch = Crossing(patch, image, subject.scale).open_part() or patch
    return outline_of([patch], subject.labels.grid)


def _blood_field(
    subject: MeasuredHeart,
    image: Volume,
    pair: tuple[Label, Label],
    position: np.ndarray,
    reach: float,
) -> Volume | None:
    """Positive in the two chambers' blood. The labels say only what is another structure's."""
    from scipy import ndimage

    spacing = max(_FINEST_ADULT_MM * subject.scale, reach / 40)
    grid = Grid.covering(np.array([position - reach, position + reach]), spacing)
    hu, labels = image.resample(grid).array.clip(0), labels_on(subject.labels, grid)
    near = grid.box_around(position + _SEPTUM_ADULT_MM * subject.scale * np.array([[-1], [1]]))
    own, is_blood = is_any(labels[near], pair), is_any(labels, BLOOD)
    if not own.any() or is_blood.all():
        return None
    blood, wall = np.median(hu[near][own]), np.median(hu[~is_blood])
    if blood - wall < _LEAST_STEP_HU:
        return None
    # The tricuspid valve lies against most defects, and its border in the labels is only drawn.
    foreign = is_blood & ~is_any(labels, (*pair, Label.RA))
    foreign = ndimage.uniform_filter(foreign.astype(np.float32), 3)
    return Volume(np.minimum((hu - wall) / (blood - wall), 1 - foreign) - 0.5, grid)


def _narrowest(
    field: Volume, start: np.ndarray, normal: np.ndarray, reach: float, scale: float
) -> CrossSection | None:
    """The plane of least area through the opening, by ever smaller tilts and shifts."""
    centre, first, depth = start, normal, _SEPTUM_ADULT_MM * scale
    for tilt in np.radians(_TILTS_DEGREES):
        leaning = unit(normal + np.tan(tilt) * across.directions_across(normal)[::6])
        shifted = centre + np.linspace(-1, 1, 5)[:, None] * depth * tilt * normal
        shifted = shifted[
            abs((shifted - start) @ first) <= max(depth, abs((centre - start) @ first) + 1e-6)
        ]
        normals = np.tile([normal, *leaning], (len(shifted), 1))
        centres = shifted.repeat(len(leaning) + 1, axis=0)
        directions = across.directions_across(normals)
        radii = across.cast_rays(field, 0, centres, directions, np.full(len(centres), reach))
        rims = centres[:, None] + radii.clip(max=reach)[..., None] * directions
        areas = across.areas(rims, normals)
        areas[field.at(centres) <= 0] = np.inf
        best = int(areas.argmin())
        if np.isinf(areas[best]):
            return None
        normal = normals[best]
        centre = across.centroids(rims[best], normal)
    if np.isinf(radii[best]).any():
        return None
    return CrossSection(rims[best], normal, float(areas[best]))
