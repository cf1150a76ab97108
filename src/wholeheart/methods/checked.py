"""Run a method on a scan as it truly lies, and only as far as it truly reaches."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from wholeheart.core.errors import NoHeartError
from wholeheart.core.extent import Extent
from wholeheart.core.intensity import OUTSIDE_HU
from wholeheart.core.masks import grown
from wholeheart.core.notes import Note
from wholeheart.core.structures import HEART
from wholeheart.core.volume import Grid, Volume
from wholeheart.io.scan import Scan, check_shows_lung, has_blank_geometry
from wholeheart.methods.fused import fused
from wholeheart.methods.inference.framing import heart_scale
from wholeheart.methods.inference.model import Model
from wholeheart.methods.labelling import Labelling
from wholeheart.methods.locate import Body, Site, no_heart
from wholeheart.methods.orientation import (
    check_orientation,
    check_stretched,
    notes_on_proportions,
    notes_on_sides,
)
from wholeheart.methods.pose import Pose, transformed
from wholeheart.methods.registry import run_method

_LUNG_HU = -250
_SURE_WITHOUT_LUNG = 0.85
_NEAR_MM = 6  # A network that takes padding for lung ends an adult's heart this far before it.


@dataclass(frozen=True, eq=False)
class _Limited(Volume):
    """A scan that resamples what lies beyond its extent as it does what lies beyond its grid."""

    extent: Extent

    def resample(self, grid: Grid, fill: float = 0.0) -> Volume:
        # Voxels that straddle the edge are blended with the padding.
        return self.extent.blank(super().resample(grid, fill), fill, 0.4 * grid.spacing.min())


def run_checked(scan: Scan, model: Model, judge: Model | None) -> tuple[Labelling, list[Note]]:
    """`judge` is the shipped fused model, which checks a CT's header against its anatomy."""
    if judge is None:
        return _label_in_view(scan, model), []
    check_shows_lung(scan)
    if has_blank_geometry(scan.volume.grid):
        Body.of(scan.volume)  # Refuses a placeholder's size, which no orientation would mend.
    pose, notes = check_orientation(scan, Pose.stated(scan.volume, judge))
    try:
        if pose.is_stated:
            site = pose.sure_site if model is judge else None
            found = _label_in_view(scan, model, site)
        else:
            found = _label_upright(scan, pose.matrix, model)
    except NoHeartError:
        check_stretched(scan, pose)
        raise
    notes += notes_on_sides(scan, pose, _sketch_of(found.chambers))
    heart = _sketch_of(found.heart)
    # Only the whole heart's outline is sure to reach the lung, and has a known shape.
    if heart.array.any() and HEART.name not in model.description.unlearnt:
        notes += _notes_on_lung(heart, pose)
        if _is_whole(found.heart, heart, scan):
            notes += notes_on_proportions(scan, pose, heart)
    return found, notes


def _label_upright(scan: Scan, matrix: np.ndarray, model: Model) -> Labelling:
    found = _label_in_view(replace(scan, volume=transformed(scan.volume, matrix)), model)
    found = _with_maps(
        found, lambda own: transformed(own.part, matrix.T).padded_to(scan.volume.grid)
    )
    with_veins = found.with_veins and transformed(found.with_veins, matrix.T)
    extras = {n: replace(r, mask=transformed(r.mask, matrix.T)) for n, r in found.extras.items()}
    hints = {name: transformed(own, matrix.T) for name, own in found.hints.items()}
    return replace(found, with_veins=with_veins, extras=extras, hints=hints)


def _label_in_view(scan: Scan, model: Model, site: Site | None = None) -> Labelling:
    """Where the field of view cuts the heart, look again with the padding marked as such.

    Elsewhere the networks see it as air, as they did in training.
    """
    try:
        found = fused(scan.volume, model, site) if site else run_method(scan.volume, model)
        heart = _sketch_of(found.heart)
        scale = heart_scale(np.count_nonzero(heart.array) * heart.grid.voxel_ml)
        if not scale or not scan.extent.cuts(heart, _NEAR_MM * scale):
            return found
    except NoHeartError:
        if not len(scan.extent.planes):
            raise
    found = run_method(_Limited(scan.volume.array, scan.volume.grid, scan.extent), model)
    return _with_maps(found, lambda own: scan.extent.blank(own.part, 0).padded_to(own.grid))


def _with_maps(found: Labelling, change: Callable[[Volume], Volume]) -> Labelling:
    labels, chambers, heart = map(change, (found.labels, found.chambers, found.heart))
    return replace(found, labels=labels, chambers=chambers, heart=heart)


def _sketch_of(labels: Volume) -> Volume:
    """Cropped, and about 40 voxels across."""
    labels = labels.trimmed()
    return labels.crop(tuple(slice(None, None, max(n // 40, 1)) for n in labels.grid.shape))


def _is_whole(heart: Volume, sketch: Volume, scan: Scan) -> bool:
    spans = zip(heart.used_box(), heart.grid.shape, strict=True)
    at_edge = any(span.start == 0 or span.stop == length for span, length in spans)
    return not at_edge and not scan.extent.cuts(sketch, sketch.grid.spacing.max())


def _notes_on_lung(heart: Volume, pose: Pose) -> list[Note]:
    """With no lung beside it, only what the judge is sure of passes for a heart."""
    spacing = 4 * heart_scale(np.count_nonzero(heart.array) * heart.grid.voxel_ml)
    reach = heart.grid.corners
    grid = Grid.covering(np.vstack([reach - 3 * spacing, reach + 3 * spacing]), spacing)
    inside = heart.resample(grid).array > 0.5
    hu = pose.sketch.resample(grid, OUTSIDE_HU).array[grown(inside, 3) & ~inside]
    if np.count_nonzero((hu > OUTSIDE_HU) & (hu < _LUNG_HU)) >= 0.02 * hu.size:
        return []
    if not pose.is_convincing and pose.confidence < _SURE_WITHOUT_LUNG:
        raise no_heart("the likeliest place has no lung beside it")
    text = "No air-filled lung lies beside the heart, so its outline is less sure: check it."
    return [Note("airless_lungs", text, (HEART.name,), is_doubt=True)]
