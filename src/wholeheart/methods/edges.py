"""Move the blood pool's edges to where the image has them, at full resolution."""

import numpy as np

from wholeheart.core.growing import grow
from wholeheart.core.structures import BLOOD, VENTRICLES, Label, is_any
from wholeheart.core.threads import in_threads
from wholeheart.core.volume import Volume, bounding_box
from wholeheart.methods.lung_vessels import lung_vessel_edges, shows_lung_vessels
from wholeheart.methods.prediction import LEAST_STEP_HU, Prediction

_PLATEAU_LOGIT = 3.0  # The image's say for a voxel as bright as the blood around it.


def pool_from_contrast(prediction: Prediction, scan: Volume) -> Volume:
    """Evidence for blood, above 0 inside it: the network's, plus the local half-way threshold's."""
    from scipy import ndimage

    box = bounding_box(is_any(prediction.labels, BLOOD), margin=3)
    image = prediction.image.crop(box)
    blood = (1 - prediction.scores[0][box] - prediction.scores[Label.Myo][box]).clip(2e-3, 1 - 2e-3)
    hu = image.array.clip(0)  # Beside lung, the edge is still where blood meets its wall.

    def local_mean(share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weight = np.square(np.square(share))
        total = ndimage.uniform_filter(weight, 5).clip(1e-6)
        return ndimage.uniform_filter(weight * hu, 5) / total, total > 0.02

    (bright, near_blood), (dark, near_wall) = in_threads(local_mean, (blood, 1 - blood))
    step = bright - dark
    gain = near_blood * near_wall * (step > LEAST_STEP_HU) * (2 * _PLATEAU_LOGIT / step.clip(1))
    offset = 0.5 * np.log(blood / (1 - blood)) - gain * (bright + dark) / 2
    if shows_lung_vessels(prediction, scan):
        edges = lung_vessel_edges(prediction)[box]
        in_lung = edges > 0
        gain[in_lung], offset[in_lung] = 2 * _PLATEAU_LOGIT / edges[in_lung], -2 * _PLATEAU_LOGIT

    # Finer voxels than half the network's would only add noise.
    near = scan.crop(scan.grid.box_around(image.grid.corners))
    grid = near.grid.coarsened(image.grid.spacing[0] / 2)
    evidence = Volume(np.empty(grid.shape, np.float32), grid)

    def weigh(slab: Volume) -> None:
        np.maximum(near.resample(slab.grid).array, 0, out=slab.array)
        slab.array[:] *= image.with_array(gain).resample(slab.grid).array
        slab.array[:] += image.with_array(offset).resample(slab.grid, fill=-9).array

    in_threads(weigh, evidence.slabs())
    return evidence


def fit_to_pool(labels: Volume, pool: Volume) -> Volume:
    """Make labels 1-7 agree with `pool`, which is above 0 in blood, near their present edges.

    It may reuse `labels`. New blood joins the structure beside it, and what a ventricle loses
    becomes myocardium.
    """
    reach = int(np.ceil(2.5 * pool.grid.spacing.min() / labels.grid.spacing.min()))
    near = labels.trimmed(margin=reach)
    near = Volume(near.array, near.grid)

    def fit(slab: Volume) -> None:
        slab = slab.trimmed(margin=reach)
        if slab.array.size == 0:
            return
        array, is_blood = slab.array, pool.resample(slab.grid, fill=-1).array > 0
        was_blood = (array > 0) & (array != int(Label.Myo))
        lost = was_blood & ~is_blood
        array[lost] = is_any(array[lost], VENTRICLES) * np.uint8(Label.Myo)
        joined = grow(array * (was_blood & is_blood), is_blood, reach)
        np.copyto(array, joined, where=joined > 0)

    in_threads(fit, near.slabs())
    return near.padded_to(labels.grid)
