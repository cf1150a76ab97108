"""The congenital paper's method: chambers by a 3D U-Net, vessels by matching graphs."""

from dataclasses import replace

import numpy as np

from wholeheart.core.growing import grow
from wholeheart.core.intensity import OUTSIDE_HU
from wholeheart.core.masks import grown, reachable
from wholeheart.core.structures import ARTERIES, BLOOD, CHAMBERS, VEINS, VENTRICLES, Label, is_any
from wholeheart.core.veins import drain_veins
from wholeheart.core.volume import Grid, Volume, most_likely, resample_labels
from wholeheart.methods.edges import fit_to_pool
from wholeheart.methods.inference.framing import (
    CUBE_OFFSET_MM,
    CUBE_SIDE,
    CUBE_SPACING_MM,
    POOL_SIDE,
    heart_scale,
)
from wholeheart.methods.inference.model import Description, Model
from wholeheart.methods.inference.outputs import softmax
from wholeheart.methods.inference.runtime import Network, on_slices
from wholeheart.methods.labelling import Labelling
from wholeheart.methods.locate import Site, locate_in_cube
from wholeheart.methods.prediction import Prediction, predict

_ADULT_VOXEL_MM = 1.3  # Of the grid on which the vessels are named.
_ADULT_PIXELS_MM = (0.4, 1.0)  # What the 2D network was trained on.
_POOL_MULTIPLE = 32
_REFINING_STEPS = 4


def graph(scan: Volume, model: Model) -> Labelling:
    from wholeheart.methods.matching.naming import name_vessels

    prediction = predict_in_cube(scan, model, "chambers")
    if not prediction.is_angiogram:  # No blood pool shows, so there are no skeletons to match.
        return Labelling.of(prediction, scan.grid)

    spacing = _ADULT_VOXEL_MM * heart_scale(prediction.site.volume_ml)
    grid = Grid.covering(prediction.site.reach(scan.grid), spacing)
    slices = _axial_slices(scan, prediction.site, spacing, model.description)
    pool, inner = blood_pool(slices, model.networks["pool"])
    is_blood, is_inner = (part.resample(grid).array > 0.5 for part in (pool, inner))
    del slices, inner
    coarse = most_likely(prediction.scores, prediction.image.grid, grid)
    chambers = refine_chambers(coarse.array, is_blood)
    if not is_any(chambers, CHAMBERS).any():  # The scan shows too little to match by.
        return Labelling.of(prediction, scan.grid)
    is_blood = reachable(is_blood, is_any(coarse.array, BLOOD))  # Bone, mostly, is not.

    # Without their boundary, vessels that touch come apart.
    cores = Volume(is_blood & (is_inner | grown(is_any(chambers, CHAMBERS), 2)), grid)
    named = name_vessels(
        Volume(chambers, grid), cores, model.library, prior=coarse, veins_apart=True
    )
    walls = named.array == Label.Myo
    named.array[~walls] = grow(named.array * ~walls, is_blood)[~walls]

    labels = resample_labels(drain_veins(named), scan.grid)
    labels = fit_to_pool(labels, pool.with_array(np.subtract(pool.array, 0.5, out=pool.array)))
    return replace(Labelling.of(prediction, scan.grid, labels), with_veins=named)


def predict_in_cube(scan: Volume, model: Model, name: str) -> Prediction:
    """What the network `name` makes of the region of interest."""
    site = locate_in_cube(scan, model.networks["region"])
    return predict(model, name, scan, site, _region_of_interest)


def pool_pixel(scan: Volume, site: Site, *, enlarge: bool) -> float:
    """The 2D network's pixel in mm. Only with `enlarge` does a small image get 512 across."""
    pixel = np.ptp(scan.grid.corners, 0)[:2].max() / POOL_SIDE
    if not enlarge:
        pixel = max(pixel, scan.aligned().grid.spacing[1:].min())
    return float(np.clip(pixel, *np.multiply(_ADULT_PIXELS_MM, heart_scale(site.volume_ml))))


def blood_pool(image: Volume, network: Network) -> tuple[Volume, Volume]:
    """The probabilities of blood pool, with its boundary and without."""
    pool, inner = (image.with_array(np.empty(image.grid.shape, np.float32)) for _ in range(2))
    for slab in image.slabs():  # All the logits at once would take 400 MB.
        box = image.grid.box_of(slab.grid)
        _, inner.array[box], boundary = softmax(on_slices(network, slab.array))
        np.add(inner.array[box], boundary, out=pool.array[box])
    return pool, inner


def refine_chambers(coarse: np.ndarray, is_blood: np.ndarray) -> np.ndarray:
    """Labels 1-5 with the blood pool's sharp edges, from the low-resolution labels.

    The pool that is left around a chamber joins it, and the myocardium gives way.
    """
    muscle = is_any(coarse, (*VENTRICLES, Label.Myo))
    # The vessels grow too, which keeps the chambers from creeping up them.
    pools = grow(coarse * (is_blood & (coarse != Label.Myo)), is_blood, _REFINING_STEPS)
    chambers = pools * ~is_any(pools, ARTERIES + VEINS)
    chambers[muscle & (pools == 0)] = Label.Myo
    return chambers


def _region_of_interest(site: Site) -> Grid:
    reach = CUBE_OFFSET_MM + np.array([[-1], [1]]) * CUBE_SIDE * CUBE_SPACING_MM / 2
    scale = heart_scale(site.volume_ml)
    return Grid.covering(site.centre + reach * scale, CUBE_SPACING_MM * scale)


def _axial_slices(scan: Volume, site: Site, thickness: float, description: Description) -> Volume:
    """The scan's 512 pixels across, cropped to the heart and its vessels."""
    pixel = pool_pixel(scan, site, enlarge=description.enlarges_slices)
    reach = site.reach(scan.grid)
    plane = Grid.covering(reach, pixel, _POOL_MULTIPLE)
    stack = Grid.covering(reach, max(thickness, scan.aligned().grid.spacing[0]))
    origin = (*plane.affine[:2, 3], stack.affine[2, 3])
    grid = Grid.upright(
        (stack.shape[0], *plane.shape[1:]), (stack.spacing[0], pixel, pixel), origin
    )
    return scan.resample(grid, OUTSIDE_HU)
