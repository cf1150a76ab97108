"""The default method: find the heart, then label it on a grid scaled to that heart."""

from dataclasses import replace

import numpy as np

from wholeheart.core.volume import Grid, Volume
from wholeheart.methods.edges import fit_to_pool, pool_from_contrast
from wholeheart.methods.expected_dice import expected_dice, signs_of
from wholeheart.methods.inference.framing import SIZE_MULTIPLE, fine_spacing, heart_scale
from wholeheart.methods.inference.model import Model
from wholeheart.methods.labelling import Labelling
from wholeheart.methods.locate import Site, locate
from wholeheart.methods.lung_vessels import shows_lung_vessels, with_branches_followed
from wholeheart.methods.prediction import ANGIOGRAM_HU, Prediction, predict


def fused(scan: Volume, model: Model, site: Site | None = None) -> Labelling:
    """`site` is what the model's coarse network found, if it has looked already."""
    prediction = predict_fine(scan, model, site)
    draws_blood = model.description.provenance.draws_blood
    if draws_blood and shows_lung_vessels(prediction, scan):
        prediction = with_branches_followed(prediction, scan)
    found = Labelling.of(prediction, scan.grid)
    if prediction.is_angiogram and draws_blood:
        pool = pool_from_contrast(prediction, scan)
        found = replace(found, labels=fit_to_pool(found.labels, pool))
    if model.error_costs is None:
        return found
    dice = expected_dice(signs_of(prediction), model.error_costs, has_contrast=found.has_contrast)
    return replace(found, expected_dice=dice)


def predict_fine(scan: Volume, model: Model, site: Site | None = None) -> Prediction:
    """What the two networks make of the scan."""

    def frame(site: Site) -> Grid:
        spacing = voxel_size(scan, site, model.description.angiogram_voxel_mm)
        return Grid.covering(site.reach(scan.grid), spacing, SIZE_MULTIPLE)

    return predict(model, "fine", scan, site or locate(scan, model.networks["coarse"]), frame)


def voxel_size(scan: Volume, site: Site, angiogram_mm: float | None) -> float:
    """Finer where thin slices and contrast show small vessels, if the model has learnt that."""
    scale = heart_scale(site.volume_ml)
    if angiogram_mm and scan.grid.spacing.max() <= angiogram_mm * scale:
        middle = Grid.covering(site.centre + np.array([[-30], [30]]) * scale, 5 * scale)
        if np.percentile(scan.resample(middle).array, 75) > ANGIOGRAM_HU:
            return angiogram_mm * scale
    return fine_spacing(site.volume_ml)
