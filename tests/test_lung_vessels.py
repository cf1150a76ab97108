import numpy as np
import pytest

from wholeheart.core.structures import CLASS_COUNT, Label
from wholeheart.core.volume import Grid, Volume
from wholeheart.methods.edges import pool_from_contrast
from wholeheart.methods.locate import Site
from wholeheart.methods.lung_vessels import shows_lung_vessels, with_branches_followed
from wholeheart.methods.prediction import Prediction
from wholeheart.synthesis.shapes import tube_through

SCAN, NETWORK = Grid.upright((60, 60, 160), 0.8), Grid.upright((30, 30, 80), 1.6, 0.4)
ON_ARTERY, ON_VEIN, ON_LOOSE = (15, 11, 66), (15, 15, 66), (5, 5, 66)


def lung(artery_radius):
    """An artery beside a vein, and a loose twig. Far out, all pass as vein."""
    hu, labels = np.full(SCAN.shape, -700, np.float32), np.zeros(SCAN.shape, np.uint8)
    for label, brightness, path in (
        (Label.Myo, 120, [[30, 30, 10, 14], [30, 30, 20, 14]]),
        (Label.PA, 500, [[30, 14, 50, artery_radius], [30, 22, 110, 3], [30, 22, 150, 2.5]]),
        (Label.PV, 500, [[30, 42, 50, 8], [30, 31, 110, 3], [30, 30, 150, 2.5]]),
        (Label.PV, 150, [[10, 10, 110, 3], [10, 10, 150, 3]]),
    ):
        tube = tube_through(SCAN.shape, path)
        hu[tube], labels[tube] = brightness, label
    labels[..., 120:][labels[..., 120:] == Label.PA] = Label.PV
    scan = Volume(hu, SCAN)
    scores = [Volume(labels == own, SCAN).resample(NETWORK).array for own in range(CLASS_COUNT)]
    site = Site(NETWORK.to_patient((15, 15, 8)), 600)
    heart = scores[Label.Myo] > 0.5
    return Prediction(scan.resample(NETWORK), np.stack(scores), {}, heart, site, None), scan


@pytest.mark.parametrize("artery_radius", [8, 3])
def test_a_branch_takes_its_trunks_name_even_if_that_is_starved(artery_radius):
    prediction, scan = lung(artery_radius)
    if artery_radius == 3:  # With no thick part to go by, the network's doubt must show the way.
        prediction.scores[Label.PA, ..., 60:] = 0.1 * prediction.scores[Label.PV, ..., 60:]
        prediction.scores[Label.PV, ..., 60:] *= 0.9
    assert prediction.labels[ON_ARTERY] == Label.PV
    labels = with_branches_followed(prediction, scan).labels
    assert [labels[at] for at in (ON_ARTERY, ON_VEIN, ON_LOOSE)] == [Label.PA, Label.PV, Label.PV]
    assert labels[15, 7, 27] == Label.PA


def test_what_is_much_fainter_than_its_trunk_is_not_blood():
    prediction, scan = lung(8)
    pool = pool_from_contrast(prediction, scan)
    assert (pool.at(NETWORK.to_patient([ON_VEIN, ON_LOOSE])) > 0).tolist() == [True, False]


def test_thick_slices_are_left_to_the_network():
    prediction, scan = lung(8)
    assert shows_lung_vessels(prediction, scan)
    assert not shows_lung_vessels(prediction, scan.resample(SCAN.coarsened((3, 1, 1))))
