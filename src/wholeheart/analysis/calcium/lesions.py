"""Find and score the calcified lesions in and just above a heart."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from wholeheart.analysis.calcium import agatston
from wholeheart.analysis.calcium.arteries import CentreLines, shares_by_artery
from wholeheart.analysis.calcium.blood import faintest_calcium
from wholeheart.analysis.calcium.kinds import Kind, is_foreign, kind_of
from wholeheart.analysis.calcium.landmarks import Landmarks
from wholeheart.analysis.calcium.spots import Spots, find_spots
from wholeheart.core.errors import InputError
from wholeheart.core.structures import Label
from wholeheart.core.volume import Box, Volume

_MARGIN_MM = 30  # Enough of a rib or vertebra to tell that it is one.
_AROUND_MM = 4.0
_MOST_SCANS = 3  # Further ones would lie under 1 mm from these, and show the same.


@dataclass(frozen=True)
class Lesion:
    """`position_mm` is its centre in patient (LPS) coordinates, and `size_mm` its length.

    A coronary one's score is shared among its `arteries`, the chief one first.
    """

    kind: Kind
    agatston: float
    volume_mm3: float
    peak_hu: int
    position_mm: list[float]
    size_mm: float
    nearest_structure: str
    distance_mm: float
    inside_heart: bool
    arteries: dict[str, float]


@dataclass(frozen=True)
class LesionMap:
    """`kinds` has each lesion's `Kind` on the scan's grid. Below `faintest_hu` lies noise.

    The slices that were scored lie `slice_mm` apart.
    """

    lesions: list[Lesion]
    kinds: Volume
    slice_mm: float
    faintest_hu: float


def find_lesions(
    scan: Volume,
    heart: Volume,
    labels: Volume,
    lines: CentreLines | None = None,
    thickness_mm: float | None = None,
) -> LesionMap:
    """Every lesion, the highest score first. `heart` and `labels` lie on the grid of `scan`.

    Overlapping slices of a standard `thickness_mm` hold several standard scans. Of up to three,
    the one that shows the most calcium is scored.
    """
    if not (used := heart.trimmed()).array.size:
        raise InputError(
            "The whole heart's outline is empty. Segment the scan with a model that draws it, such "
            "as the shipped one."
        )
    corners = used.grid.corners
    box = scan.grid.box_around(np.vstack([corners - _MARGIN_MM, corners + _MARGIN_MM]))
    near = [volume.crop(box) for volume in (scan, heart, labels)]
    kinds = near[0].with_array(np.zeros(near[0].grid.shape, np.uint8))
    volumes = [volume.aligned() for volume in (*near, kinds)]
    slice_mm = agatston.voxel_of(volumes[0].grid)[1]
    every = max(round((thickness_mm or 0) / slice_mm), 1)
    if not agatston.is_standard(every * slice_mm):
        every = 1
    scored = []
    for first in sorted({number * every // _MOST_SCANS for number in range(_MOST_SCANS)}):
        *maps, marked = (volume.crop(np.s_[first::every, :, :]) for volume in volumes)
        scored.append((_find(maps[0], maps[1], maps[2], lines or {}, thickness_mm), marked))
    found, marked = max(scored, key=lambda pair: _totals(pair[0].lesions))
    marked.array[...] = found.kinds.array
    return replace(found, kinds=kinds.padded_to(scan.grid))


def _totals(lesions: list[Lesion]) -> tuple[float, float]:
    coronary = sum(lesion.agatston for lesion in lesions if lesion.kind is Kind.coronary)
    return coronary, sum(lesion.agatston for lesion in lesions)


def _find(
    scan: Volume, heart: Volume, labels: Volume, lines: CentreLines, thickness_mm: float | None
) -> LesionMap:
    marked = scan.with_array(np.zeros(scan.grid.shape, np.uint8))
    slice_mm = agatston.voxel_of(scan.grid)[1]
    # Thin slices are noisier than those that the threshold was chosen for.
    calm = agatston.at_standard_thickness(scan.array, slice_mm, thickness_mm)
    telling = agatston.telling_slices(slice_mm)
    faintest_hu = faintest_calcium(calm[telling], labels.array[telling])
    if not np.any(labels.array == int(Label.Ao)):
        raise InputError(
            "The labels have no aorta, so its calcium cannot be told from coronary calcium. Use "
            "the default method, on a scan that shows the aortic root."
        )
    landmarks = Landmarks(heart, labels, lines)
    spots = find_spots(scan, calm > faintest_hu - 0.01, landmarks)

    lesions = []
    margins = np.ceil(_AROUND_MM / scan.grid.spacing).astype(int).tolist()
    boxes = ndimage.find_objects(spots.numbers)
    for number in np.flatnonzero(spots.is_candidate).tolist():
        sides = zip(boxes[number - 1], margins, strict=True)
        box = tuple(slice(max(side.start - more, 0), side.stop + more) for side, more in sides)
        if found := _examine(scan, spots, number, box, landmarks, lines):
            lesion, counted = found
            marked.array[box][counted] = lesion.kind
            lesions.append(lesion)
    lesions.sort(key=lambda lesion: -lesion.agatston)
    return LesionMap(lesions, marked, slice_mm, faintest_hu)


def _examine(
    scan: Volume, spots: Spots, number: int, box: Box, landmarks: Landmarks, lines: CentreLines
) -> tuple[Lesion, np.ndarray] | None:
    """A spot as a lesion, with its voxels within `box`. None if it is none of the heart's."""
    hu, numbers, grid = scan.array[box], spots.numbers[box], scan.grid
    scores = agatston.score(hu, numbers == number, *agatston.voxel_of(grid))
    if not (counted := scores > 0).any():
        return None
    voxels = np.argwhere(counted) + [side.start for side in box]
    where, peak_hu = landmarks.at(voxels), int(hu[counted].max())
    close = ndimage.distance_transform_edt(~counted, grid.spacing) <= _AROUND_MM
    around, neighbours = hu[close & ~counted], numbers[close]
    if is_foreign(where, around, peak_hu, spots.is_bone[neighbours].any()):
        return None
    nearest = min(where.to, key=lambda label: where.to[label].mean())
    # Streaks beside metal are as bright as calcium.
    kind = Kind.metal if spots.is_metal[neighbours].any() else kind_of(where, around)
    points = grid.to_patient(voxels)
    lesion = Lesion(
        kind=kind,
        agatston=round(float(scores.sum()), 2),
        volume_mm3=round(1000 * len(voxels) * grid.voxel_ml, 2),
        peak_hu=peak_hu,
        position_mm=points.mean(0).round(1).tolist(),
        size_mm=round(float(np.linalg.norm(np.ptp(points, axis=0)) + grid.spacing.min()), 1),
        nearest_structure=nearest.name,
        distance_mm=round(float(where.to[nearest].min()), 1),
        inside_heart=bool(np.median(where.depth) > 0),
        arteries=shares_by_artery(points, scores[counted], lines if kind is Kind.coronary else {}),
    )
    return lesion, counted
