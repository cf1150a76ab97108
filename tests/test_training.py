import logging
import re
import shutil
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

import wholeheart
from wholeheart.analysis.metrics import dice
from wholeheart.cases.datasets import Case, LabelledScan
from wholeheart.core.intensity import OUTSIDE_HU
from wholeheart.core.masks import grown, reachable
from wholeheart.core.structures import BLOOD, SCHEMES, VENTRICLES, Label, is_any, renumber
from wholeheart.io.image_files import write_nifti
from wholeheart.io.scan import Scan
from wholeheart.methods.inference.framing import CASCADE_SLICES
from wholeheart.methods.inference.model import MAPPED
from wholeheart.synthesis.arteries import rebuild_arteries
from wholeheart.synthesis.hearts import to_adult_size
from wholeheart.synthesis.layout import Layout
from wholeheart.synthesis.patients import draw_child
from wholeheart.synthesis.phantom_heart import draw_pools
from wholeheart.synthesis.tissue import (
    IN_HEART,
    LABEL_OF,
    THORAX,
    VENTRICLE_BLOOD,
    Tissue,
    to_tissue,
)
from wholeheart.training import fitting, hardships, recipe, tensors
from wholeheart.training.library import Library
from wholeheart.training.loop import Budget
from wholeheart.training.losses import IGNORED, focal_mask_loss, label_loss
from wholeheart.training.networks.light_unet import LightUNet
from wholeheart.training.scenes import Mix
from wholeheart.training.subjects import Viewport
from wholeheart.training.tensors import look_up

CHESTS = Path(__file__).parents[1] / "recipe" / "chests"
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def library(phantom, tmp_path_factory):
    """A library whose one chest and one heart are the phantom's."""
    folder = tmp_path_factory.mktemp("library")
    (folder / "labels").mkdir()
    pools, numbering = draw_pools(), {ours: own for own, ours in SCHEMES["hvsmr"].items()}
    drawn = renumber(pools.array, numbering | {Label.PV: Label.LA})
    write_nifti(pools.with_array(drawn), folder / "labels" / "pat01.nii.gz")
    (folder / "diagnoses.csv").write_text("Pat,Category\n1,mild\n")
    pump = phantom.labels.with_array(is_any(phantom.labels.array, (Label.LV, Label.Myo)))
    chest = LabelledScan(Scan(phantom.scan, Path()), phantom.labels, phantom.heart, {"Pump": pump})
    case = Case("phantom", "phantom", frozenset({*MAPPED, "Pump"}), partial(copy, chest))
    with Library.building([case], folder, folder / "kept", 2) as built:
        return built


@pytest.fixture(scope="module")
def patch(library):
    """The phantom's chest, and the positions, values and tissues of every other voxel of it."""
    (chest,) = library.chests
    hu, tissue = (part.on(CPU)[::2, ::2, ::2] for part in (chest.hu, chest.heart.tissue))
    return chest, 3 * torch.tensor(np.indices(hu.shape, np.float32)), hu.float(), tissue


def test_points_give_what_the_whole_network_gives():
    torch.manual_seed(0)
    network = LightUNet((8, 16), outputs=3, extra_inputs=3).eval()
    inputs = torch.randn(2, 4, 8, 12, 16) * 300
    points = torch.cartesian_prod(*map(torch.arange, inputs.shape[2:])).expand(2, -1, -1)
    whole = network(inputs).flatten(2).transpose(1, 2)
    torch.testing.assert_close(network.at_points(inputs, points), whole, atol=1e-3, rtol=1e-4)


def test_losses_have_their_textbook_values():
    labels = torch.tensor([0, 1] * 5000 + [IGNORED] * 99)
    # Even odds: cross-entropy is ln 2, Dice is a half, and the focal weight a quarter.
    assert label_loss(torch.zeros(10099, 2), labels) == pytest.approx(np.log(2) + 0.5, abs=1e-3)
    focal = focal_mask_loss(torch.zeros(10000), labels[:10000] == 1)
    assert focal == pytest.approx(0.5 + 2 * 0.25 * np.log(2), abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_labels_lie_on_what_is_painted(library, seed):
    view = Viewport((48, 64, 64), np.full(3, 2.5), np.array([24, 32, 32]))
    children = Mix(real=0, adult=0, child=1, adult_contrast=0)
    rng = np.random.default_rng(seed)
    scene = library.pick(children, rng).draw(view, rng, CPU)
    tissue = scene.labels
    assert scene.hu[tissue == Label.LV].median() > scene.hu[tissue == Label.Myo].median() + 60
    seen = scene.hu > OUTSIDE_HU
    blood = torch.isin(tissue, torch.tensor(BLOOD))
    assert dice((scene.blood() > 0.5)[seen].numpy(), blood[seen].numpy()) > 0.9


def test_scenes_stay_on_their_device_and_read_nothing_back(library, monkeypatch):
    meta = torch.device("meta")
    monkeypatch.setattr(tensors, "generator", lambda *_: None)
    view, rng = Viewport((8, 16, 16), np.full(3, 9.0), np.full(3, 6)), np.random.default_rng(0)
    for _ in range(25):
        scene = library.pick(Mix(0.6, 0.2, 0.2, 0.6), rng).draw(view, rng, meta)
        assert scene.hu.is_meta and scene.labels.is_meta


def test_contrast_is_taken_out_and_bone_and_fat_stay(library):
    (chest,) = library.chests
    hu, plain, tissue = chest.hu.read(), chest.plain.read(), chest.heart.tissue.read()
    assert chest.has_contrast
    medians = [np.median(plain[LABEL_OF[tissue] == label]) for label in range(1, 8)]
    assert min(medians) > 35 and max(medians) < 45
    assert np.percentile(plain[tissue >= IN_HEART], 99.9) < 80
    for kept in ((hu > 450) & (tissue == 0), hu < -80):
        assert np.median(abs(plain[kept] - hu[kept])) == 0


def test_a_real_chest_teaches_its_further_segments(library):
    view, rng = Viewport((32, 40, 40), np.full(3, 4.0), np.full(3, 18)), np.random.default_rng(0)
    subject = library.pick(Mix(real=1, adult=0, child=0, adult_contrast=0), rng)
    scene = subject.draw(view, rng, CPU)
    expected = (scene.labels == Label.LV) | (scene.labels == Label.Myo)
    assert "Pump" in subject.labelled and dice(scene.masks["Pump"].numpy(), expected.numpy()) > 0.98
    assert "Pump" not in library.pick(Mix(0, 1, 0, 0), rng).labelled


@pytest.mark.parametrize("seed", range(4))
def test_hardships_lie_where_they_do_in_patients(patch, seed):
    (chest, points, hu, tissue), rng = patch, np.random.default_rng(seed)
    in_heart = tissue >= IN_HEART
    metal = hardships.add_metal(hu, points, chest.heart, 3, rng) > 1200
    assert (metal & in_heart).sum() > 5

    fluid = hardships.effusion(points, hu, tissue, chest, 10, rng) > 0.5
    assert not LABEL_OF[tissue[fluid]].any()
    assert fluid.sum() > 0.05 * in_heart.sum()
    assert not (fluid.numpy() & ~grown(in_heart.numpy(), 20)).any()

    filled = hardships.filled_lung(points, chest, rng) > 0.5
    assert filled[hu < -700].any() and not filled[:, 0, 0].any()  # Not the air around the body.

    moved = look_up(
        chest.heart.tissue.on(CPU), hardships.deform_aorta(points, chest.heart, rng) / 1.5
    )
    before, after = (part % IN_HEART == Tissue.Ao for part in (tissue, moved))
    assert 0.3 < dice(before.numpy(), after.numpy()) < 0.99

    dissected = hardships.dissect(hu, points, chest.heart, rng)
    torch.testing.assert_close(dissected[~before], hu[~before], atol=0.1, rtol=0)
    assert dissected[before].mean() < hu[before].mean() - 2


@pytest.mark.parametrize("seed", range(3))
def test_generated_children_keep_their_heart_whole(seed):
    pools = to_adult_size(draw_pools())
    tissue = draw_child(pools, np.random.default_rng(seed), usual=True)
    labels = LABEL_OF[tissue]
    assert set(Label) <= set(np.unique(labels))
    ventricles = is_any(labels, VENTRICLES)
    assert (tissue[ventricles] >= IN_HEART).mean() > 0.99
    assert not is_any(tissue[grown(ventricles)] % IN_HEART, THORAX).any()
    assert (labels[grown(ventricles)] == Label.Ao).any()

    # Each tree reaches far into both lungs, and is joined to its source.
    for vessels, source in (((Label.PA,), Label.PA), ((Label.PV, Label.LA), Label.LA)):
        tree = is_any(labels, vessels)
        joined = reachable(tree, (labels == source) & (tissue >= IN_HEART))
        assert joined.sum() > 0.9 * tree.sum()
        assert np.ptp(np.flatnonzero(joined.any((0, 1)))) > 80


def test_a_rebuilt_aorta_arches_either_way_and_may_leave_the_right_ventricle():
    pools = to_tissue(to_adult_size(draw_pools()))
    layout, seen = Layout.of(pools), set()
    for seed in range(12):
        tissue = pools.copy()
        assert rebuild_arteries(tissue, layout, np.random.default_rng(seed))
        behind = np.argwhere(tissue[int(layout.centre[0]), int(layout.spine) - 3 :] == Tissue.Ao)
        seen.add("left" if behind[:, 1].mean() > layout.midline else "right")
        beside = np.bincount(tissue[grown(tissue == Tissue.Ao)], minlength=IN_HEART)
        seen.add(max(VENTRICLE_BLOOD, key=beside.__getitem__))
    assert seen == {"left", "right", *VENTRICLE_BLOOD}


@pytest.mark.parametrize(
    ("method", "size"),
    [
        *((method, "small") for method in ("fused", "graph", "cascade")),
        pytest.param("graph", "paper", marks=pytest.mark.slow),
        pytest.param("cascade", "paper", marks=pytest.mark.slow),
    ],
)
def test_the_recipe_exports_what_it_trained(method, size, library, tmp_path, monkeypatch):
    # The full-width networks, on slices small enough for a CPU.
    monkeypatch.setitem(CASCADE_SLICES, "paper", CASCADE_SLICES["small"])
    monkeypatch.setattr(recipe, "ON_CPU", replace(recipe.ON_CPU, shapes=((32, 32, 32),)))
    trained, write = {}, fitting.write_onnx

    def keep(network, path):
        trained[path.stem] = network
        write(network, path)

    monkeypatch.setattr(fitting, "write_onnx", keep)
    folder = recipe.run_recipe(library, tmp_path, method, size, Budget(steps=1))
    model = wholeheart.Model.load(folder, precision="f32")
    assert (model.description.method, model.description.size) == (method, size)
    for name, exported in model.networks.items():
        network = trained[name]
        shape = (48, 32, 64) if network.dims == 3 else (96, 160)
        inputs = torch.randn(1, network.input_channels, *shape) * 100
        expected = network(inputs).detach().numpy()
        np.testing.assert_allclose(
            exported(inputs.numpy()), expected, atol=1e-3 * abs(expected).max()
        )


@pytest.mark.parametrize("name", ["lidc-idri-0001", "held-out/qin-lsc-0088"])
def test_outlines_lie_on_real_chests(name, data):
    cases = recipe.chests_in((CHESTS / name).parent, data)
    assert all(case.structures == {*MAPPED} for case in cases)
    chest = next(case for case in cases if case.name in name).load()
    hu, labels = chest.scan.volume.array, chest.labels.array
    assert 400 < chest.heart.array.sum() * chest.heart.grid.voxel_ml < 700
    assert np.median(hu[labels == Label.Ao]) > np.median(hu[labels == Label.Myo]) + 100 > 140


@pytest.mark.slow
def test_the_recipes_command_resumes_and_scores_held_out_chests(data, tmp_path, caplog):
    (tmp_path / "held-out").mkdir()
    for name in ("qin-lsc-0003.seg.nrrd", "held-out/nlst-101287.seg.nrrd"):
        shutil.copy(CHESTS / name, tmp_path / name)
    folders = map(str, (data, tmp_path, tmp_path / "run"))
    command, written = [*folders, "--patients", "2", "--minutes", "0.1"], set()
    for _ in range(2):
        with caplog.at_level(logging.INFO):
            recipe.main(command)
        written.add((tmp_path / "run" / "fused" / "fine.onnx").read_bytes())
    assert len(written) == 1
    assert re.search(r"Heart: held-out Dice 0\.9\d+; it was 0\.9", caplog.text)
