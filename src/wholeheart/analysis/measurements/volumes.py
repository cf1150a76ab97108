"""The chambers' volumes, without their veins."""

import numpy as np

from wholeheart.analysis.measurements.measured_heart import (
    OUT_OF_VIEW,
    MeasuredHeart,
    UnmeasurableError,
)
from wholeheart.core.atria import veins_in_atrium
from wholeheart.core.masks import grown
from wholeheart.core.structures import USUAL_ATRIUM, Label
from wholeheart.core.volume import Volume, bounding_box

_VOXELS_ACROSS = 32
# Of a chamber's surface. A map that is cropped to its labels only grazes them.
_MOST_UNSEEN = 0.03


def chamber_volume(subject: MeasuredHeart, label: Label) -> tuple[float, bool]:
    """Millilitres, and whether veins had to be told from the atrium by their shape."""
    box = bounding_box(subject.labels.array == int(label), margin=2)
    if not box[0].stop:
        raise UnmeasurableError(f"No {label.name} is labelled.")
    subject.check_trusted(label)
    full = subject.every_voxel
    near = full.crop(full.grid.box_around(subject.labels.grid.crop(box).corners))
    mask = near.with_array(near.array == int(label))
    volume_ml = np.count_nonzero(mask.array) * mask.grid.voxel_ml

    coarse = _thinned(mask, 10 * np.cbrt(volume_ml) / _VOXELS_ACROSS)
    veins = [vein for vein, atrium in USUAL_ATRIUM.items() if atrium == label]
    by_shape = bool(veins) and not any((subject.labels.array == int(own)).any() for own in veins)
    if by_shape and coarse.array.any():
        body = coarse.array & ~veins_in_atrium(coarse)
        volume_ml *= np.count_nonzero(body) / np.count_nonzero(coarse.array)
        coarse = coarse.with_array(body)
    outside = np.argwhere(grown(np.pad(coarse.array, 1)) & ~np.pad(coarse.array, 1)) - 1
    unseen = ~subject.shows(coarse.grid.to_patient(outside))
    if unseen.sum() > _MOST_UNSEEN * len(outside):
        raise UnmeasurableError(OUT_OF_VIEW)
    return float(volume_ml), by_shape


def _thinned(mask: Volume, spacing: float) -> Volume:
    steps = np.maximum(np.rint(spacing / mask.grid.spacing), 1).astype(int)
    return mask.crop(tuple(slice(None, None, step) for step in steps))
