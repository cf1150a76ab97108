"""Cross-sections, as rays from a centre to the blood's edge. Each row of an array is one."""

from dataclasses import dataclass, replace

import numpy as np

from wholeheart.core.vectors import unit
from wholeheart.core.volume import Volume

RAYS = 36
ANGLES = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
_STEPS_ALONG_RAY = 32
_EDGE_SEARCH_ADULT_MM = 3.5
_LEAST_STEP_HU = 60


@dataclass(frozen=True)
class CrossSection:
    """An outline at right angles to `normal`. `caveat` says why no norm applies to it."""

    rim: np.ndarray
    normal: np.ndarray
    area: float
    on_image: bool = False
    caveat: str | None = None

    @property
    def diameter(self) -> float:
        """Of the circle with the same area."""
        return float(2 * np.sqrt(self.area / np.pi))

    @property
    def centre(self) -> np.ndarray:
        return centroids(self.rim, self.normal)

    @property
    def axes(self) -> tuple[float, float]:
        """The least and the greatest width between a caliper's jaws."""
        widths = np.ptp(self.rim @ directions_across(self.normal).T, axis=0)
        return min(float(widths.min()), self.diameter), max(float(widths.max()), self.diameter)

    def with_rim(self, rim: np.ndarray) -> "CrossSection":
        growth = areas(rim, self.normal) / areas(self.rim, self.normal)
        return replace(self, rim=rim, area=self.area * float(growth))


def directions_across(normals: np.ndarray) -> np.ndarray:
    """`RAYS` unit vectors around each normal, anticlockwise."""
    first = unit(np.cross(normals, np.eye(3)[abs(normals).argmin(-1)]))[..., None, :]
    second = np.cross(normals[..., None, :], first)
    return np.cos(ANGLES)[:, None] * first + np.sin(ANGLES)[:, None] * second


def _triangles(rims: np.ndarray, normals: np.ndarray) -> np.ndarray:
    spokes = rims - rims.mean(-2, keepdims=True)
    return (np.cross(spokes, np.roll(spokes, -1, -2)) * normals[..., None, :]).sum(-1) / 2


def areas(rims: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Of the smooth outlines through the rims' points, which a polygon would cut short."""
    return _triangles(rims, normals).sum(-1) * ANGLES[1] / np.sin(ANGLES[1])


def centroids(rims: np.ndarray, normals: np.ndarray) -> np.ndarray:
    weights = np.maximum(_triangles(rims, normals), 1e-9)[..., None]
    middles = (rims + np.roll(rims, -1, -2) + rims.mean(-2, keepdims=True)) / 3
    return (middles * weights).sum(-2) / weights.sum(-2)


def cast_rays(
    field: Volume, level: float, centres: np.ndarray, directions: np.ndarray, reaches: np.ndarray
) -> np.ndarray:
    """How far each ray runs until `field`, once above `level`, falls below it; else infinity."""
    steps = (reaches / (_STEPS_ALONG_RAY - 1))[:, None]
    along = steps[..., None, None] * np.arange(_STEPS_ALONG_RAY)[:, None]
    values = field.at(centres[:, None, None] + along * directions[:, :, None]) - level
    falls = _falls(values)
    return np.where(np.isnan(falls), np.inf, falls).min(-1) * steps


def image_shifts(
    image: Volume, rims: np.ndarray, directions: np.ndarray, scale: float
) -> tuple[np.ndarray, np.ndarray]:
    """How far outward of each rim's point the image has its edge, and which rims show one.

    An edge lies halfway between blood and wall. Where blood meets blood there is none, and the
    point moves as the others do.
    """
    centres = rims.mean(-2, keepdims=True)
    radii = np.linalg.norm(rims - centres, axis=-1)
    reach = max(_EDGE_SEARCH_ADULT_MM * scale, 2 * float(np.median(image.grid.spacing)))
    offsets, step = np.linspace(-reach, reach, 15, retstep=True)
    # Beside lung, the edge is still where blood meets its wall.
    profiles = image.at(rims[..., None, :] + offsets[:, None] * directions[..., None, :])
    profiles = profiles.clip(0)
    blood = np.median(image.at(centres + 0.45 * (rims - centres)), axis=-1, keepdims=True)
    wall = profiles[..., len(offsets) // 2 :].min(-1)
    shifts = _falls(profiles - ((blood + wall) / 2)[..., None]) * step - reach
    shifts[np.isnan(shifts) | (shifts < -0.6 * radii[..., None])] = np.inf
    shifts = np.take_along_axis(shifts, abs(shifts).argmin(-1)[..., None], -1)[..., 0]
    seen = np.isfinite(shifts) & (blood - wall > np.maximum(_LEAST_STEP_HU, 0.3 * blood))
    shown = seen.mean(-1) >= 0.4
    usual = np.ma.median(np.ma.array(shifts, mask=~seen), axis=-1, keepdims=True).filled(0)
    return np.where(seen, shifts, usual) * shown[..., None], shown


def _falls(values: np.ndarray) -> np.ndarray:
    """For each step along the last axis: where in it the values fall through 0, or else NaN."""
    before, after = values[..., :-1], values[..., 1:]
    falling = (before > 0) & (after <= 0)
    share = np.divide(before, before - after, out=np.full(before.shape, np.nan), where=falling)
    return share + np.arange(before.shape[-1])
