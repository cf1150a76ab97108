"""Where the whole heart ends above. A network fades out in a dome; planners stop at one slice."""

from dataclasses import replace

import cc3d
import numpy as np

from wholeheart.core.masks import grown, largest_component
from wholeheart.core.regions import box_of_all
from wholeheart.core.structures import ARTERIES, CHAMBERS, VENTRICLES, Label, is_any
from wholeheart.core.volume import Volume
from wholeheart.methods.inference.framing import heart_scale
from wholeheart.results.contour_options import HeartExtent
from wholeheart.results.maps import Maps

_DOME_ADULT_MM = 15.0
_ROOTS_ADULT_MM = 30.0  # Below the top, the heart is left as it was labelled.
_MIDLINE_ADULT_MM = 5.0
_CROSSING_ADULT_MM2 = 30.0
_RIM_ADULT_MM = 3.0
_MISSING_SHARE = 0.02  # Of a slice's heart. With less left out, its outline stays.
_TURNS = np.linspace(-1, 1, 25)[1:-1] * np.pi / 2


def with_level_top(maps: Maps, extent: HeartExtent) -> Maps:
    """It may change the given heart and chambers too."""
    used = [part for own in (maps.heart, maps.chambers) if (part := own.trimmed()).array.size]
    if not maps.heart.part.array.any():
        return maps
    # As high as the labels, since the plane may lie above the dome.
    axis = int(abs(maps.grid.axes[2] / maps.grid.spacing).argmax())
    box = list(box_of_all(used, maps.grid, margin=1))
    box[axis] = box_of_all([*used, maps.with_veins.part], maps.grid, margin=1)[axis]
    near = [own.crop(tuple(box)) for own in (maps.heart, maps.with_veins, maps.chambers)]
    heart, labels, chambers = (own.aligned() for own in near)
    areas = np.array([np.count_nonzero(plane) for plane in heart.array])
    scale = heart_scale(areas.sum() * heart.grid.voxel_ml)
    steps = heart.grid.spacing / scale  # In an adult's millimetres.
    if (top := _top_slice(areas, labels, steps)) is not None:
        # In a heart that lies flat, a ventricle may rise beyond the artery's crossing.
        while top + 1 < len(areas) and _holds_ventricle(chambers.array[top + 1], areas[top + 1]):
            top += 1
        heart.array[top + 1 :] = chambers.array[top + 1 : np.flatnonzero(areas)[-1] + 1] = 0
        _fill_dome(heart.array[: top + 1], labels.array, round(_ROOTS_ADULT_MM / steps[0]))
    if extent == "without-roots":
        _remove_roots(heart.array, labels.array, chambers.array, steps)
    heart, _, chambers = (own.trimmed().padded_to(maps.grid) for own in near)
    return replace(maps, heart=heart, chambers=chambers)


def _top_slice(areas: np.ndarray, labels: Volume, steps: np.ndarray) -> int | None:
    """The last below the pulmonary artery's crossing, or else where the dome is half gone.

    None if the scan ends first.
    """
    reach = max(round(_DOME_ADULT_MM / steps[0]), 1)
    below = areas[np.maximum(np.arange(len(areas)) - reach, 0)]
    half = int(np.flatnonzero((areas > 0) & (areas >= below / 2))[-1])
    first = max(half - reach, 0)
    crossed = _crossing_pixels(labels.array, half, slice(first, half + reach + 1), steps)
    found = np.flatnonzero(crossed * steps[1:].prod() > _CROSSING_ADULT_MM2)
    if found.size and found[0] > 0:
        return first + int(found[0]) - 1
    return None if areas[-1] else half


def _holds_ventricle(chambers: np.ndarray, heart_pixels: int) -> bool:
    return bool(np.count_nonzero(is_any(chambers, VENTRICLES)) > _MISSING_SHARE * heart_pixels > 0)


def _crossing_pixels(labels: np.ndarray, near: int, slices: slice, steps: np.ndarray) -> np.ndarray:
    """In each slice, the pulmonary artery's on the midline.

    That is taken from the ascending aorta to the left atrium, so that it turns with the patient.
    """
    aorta = np.argwhere(largest_component(labels[near : near + 1] == Label.Ao)[0])
    atrium = np.argwhere(labels[: near + 1 : 2, ::2, ::2] == Label.LA)[:, 1:] * 2
    if not len(aorta) or not len(atrium):
        return np.zeros(0)
    back = (atrium.mean(0) - aorta.mean(0)) * steps[1:]
    back /= np.linalg.norm(back) + 1e-9
    offsets = (np.moveaxis(np.indices(labels.shape[1:]), 0, -1) - aorta.mean(0)) * steps[1:]
    midline = (offsets @ back > 0) & (abs(offsets @ (back[1], -back[0])) < _MIDLINE_ADULT_MM)
    return np.count_nonzero(labels[slices][:, midline] == Label.PA, axis=1)


def _fill_dome(heart: np.ndarray, labels: np.ndarray, count: int) -> None:
    """Give the last `count` slices all the roots and chambers that the slice below holds."""
    for number in range(max(len(heart) - count, 1), len(heart)):
        own, allowed = heart[number] > 0, grown(heart[number - 1] > 0)
        roots = is_any(labels[number], (*CHAMBERS, *ARTERIES, Label.SVC)) & allowed
        pieces = cc3d.connected_components(np.pad(own, 1).view(np.uint8) + 1, connectivity=4)
        if pieces.max() > 2 or (roots & ~own).sum() > _MISSING_SHARE * own.sum():
            allowed |= own
            own = _convex_hull(roots | (own & grown(heart[number - 1] > 0))) & allowed
            heart[number] = largest_component(own[None])[0]


def _convex_hull(plane: np.ndarray) -> np.ndarray:
    """Bounded by tangents in many directions, which is quicker than importing an exact hull."""
    rows = np.flatnonzero(plane.any(1))
    hull, columns = np.zeros_like(plane), np.arange(plane.shape[1])
    if rows.size:
        span, slopes = np.arange(rows[0], rows[-1] + 1), np.tan(_TURNS)[:, None]
        first, last = plane[rows].argmax(1), columns[-1] - plane[rows, ::-1].argmax(1)
        left = ((first - slopes * rows).min(1, keepdims=True) + slopes * span).max(0)
        right = ((last - slopes * rows).max(1, keepdims=True) + slopes * span).min(0)
        hull[span] = (columns > left[:, None] - 0.01) & (columns < right[:, None] + 0.01)
    return hull


def _remove_roots(
    heart: np.ndarray, labels: np.ndarray, chambers: np.ndarray, steps: np.ndarray
) -> None:
    """From the pulmonary valve up, keep only the chambers and a rim around them."""
    import edt

    used = np.flatnonzero(heart.any((1, 2)))
    heart, labels, chambers = (own[used[0] : used[-1] + 1] for own in (heart, labels, chambers))
    ventricles = is_any(labels, VENTRICLES)
    valve = np.nonzero(grown(ventricles) & (labels == Label.PA))[0]
    level = (
        np.median(valve) if valve.size else np.flatnonzero(ventricles.any((1, 2))).max(initial=0)
    )
    for number in range(int(level) + 1, len(heart)) if level else ():
        walled = chambers[number] > 0
        rim = edt.edt(~walled, anisotropy=steps[1:]) <= _RIM_ADULT_MM if walled.any() else walled
        heart[number] *= walled | (rim & ~is_any(labels[number], (*ARTERIES, Label.SVC)))
