"""Each structure's expected Dice, and the doubts that follow from it."""

import hashlib
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import wholeheart
from wholeheart.analysis.metrics import dice
from wholeheart.cohort.result import Cohort
from wholeheart.cohort.table import result_cells
from wholeheart.core.masks import grown
from wholeheart.core.notes import doubts_on
from wholeheart.core.structures import STRUCTURES, Label
from wholeheart.io.image_files import read_image_file, write_nifti
from wholeheart.io.scan import Scan
from wholeheart.methods.expected_dice import expected_dice, signs_of
from wholeheart.methods.fused import fused, predict_fine
from wholeheart.methods.inference.model import ERROR_COSTS, SHIPPED
from wholeheart.results.quality import is_likely_wrong


@pytest.fixture(scope="module")
def prediction(phantom, model):
    return predict_fine(phantom.scan, model)


def with_fluid(hu, labels, heart):
    return np.where(heart & (labels == 0), 15, hu)


def with_noise(hu, labels, heart):
    return hu + np.random.default_rng(0).normal(0, 220, hu.shape)


def with_metal(hu, labels, heart):
    return np.where((labels == Label.LV) & grown(labels == Label.LA, 3), 3000, hu)


def with_false_lumen(hu, labels, heart):
    aorta = labels == Label.Ao
    return np.where(grown(aorta, 2) & ~np.roll(aorta, 4, 2), 60, hu)


@pytest.mark.parametrize(
    ("change", "wrong", "spared"),
    [
        (with_fluid, "Heart", None),
        (with_noise, "LV", "Heart"),
        (with_metal, "LV", "RA"),
        (with_false_lumen, "Ao", "LV"),
    ],
)
def test_the_image_raises_a_doubt_however_sure_the_network(
    prediction, model, change, wrong, spared
):
    def doubted(own):
        found = expected_dice(signs_of(own), model.error_costs, has_contrast=True)
        return {name for name in found if is_likely_wrong(name, found[name], has_contrast=True)}

    hu = change(prediction.image.array, prediction.labels, prediction.heart)
    found = doubted(replace(prediction, image=prediction.image.with_array(hu)))
    assert wrong in found and spared not in found
    assert not doubted(prediction)


def test_a_lack_of_contrast_lowers_it_but_is_no_doubt(prediction, model):
    sound, plain = (
        expected_dice(signs_of(prediction), model.error_costs, has_contrast=own)
        for own in (True, False)
    )
    assert plain.keys() == {own.name for own in STRUCTURES}
    assert plain["LV"] < sound["LV"] - 0.05
    assert not any(is_likely_wrong(name, plain[name], has_contrast=False) for name in plain)


def test_an_effusion_on_real_ct_is_doubted_until_corrected(data, model, tmp_path):
    scan = wholeheart.read_scan(data / "planning" / "lung1-005" / "ct.nii.gz")
    volume = scan.volume.resample(scan.volume.grid.coarsened(2), -1024)
    sound = fused(volume, model)
    near = grown(sound.heart.array > 0, 6) & (sound.labels.array == 0) & (volume.array < 0)
    wet = volume.with_array(np.where(near, 15, volume.array).astype(np.int16))
    result = wholeheart.segment(Scan(wet, scan.path), model=model)
    true = dice(result.labels.array == Label.Myo, sound.labels.array == Label.Myo)
    assert true < 0.85 < sound.expected_dice["Myo"]
    assert result.structures["Myo"].expected_dice == pytest.approx(true, abs=0.1)
    lowest = min(result.structures[own.name].expected_dice for own in STRUCTURES)
    assert result_cells(result)["expected_dice"] == lowest

    folder = result.save(tmp_path / "out")
    assert doubts_on(wholeheart.Result.load(folder).notes, "Myo")[0].code == "low_expected_dice"
    labels = read_image_file(folder / "labels.nii.gz")
    labels.array[(labels.array == Label.Myo) & ~grown(labels.array == Label.LV, 4)] = 0
    write_nifti(labels, folder / "labels.nii.gz")
    corrected = wholeheart.Result.load(folder)
    assert corrected.structures["Myo"].expected_dice is None
    assert corrected.structures["LV"].expected_dice == result.structures["LV"].expected_dice
    (note,) = (own for own in corrected.notes if own.code == "low_expected_dice")
    assert "Myo" not in note.structures and "Heart" in note.structures


def test_other_weights_claim_none(phantom, tmp_path):
    folder = shutil.copytree(SHIPPED / "fused", tmp_path / "model")
    (folder / ERROR_COSTS).write_text(json.dumps({"noise": "high"}))
    with pytest.raises(wholeheart.InputError, match=ERROR_COSTS):
        wholeheart.Model.load(folder)
    (folder / ERROR_COSTS).unlink()
    assert not fused(phantom.scan, wholeheart.Model.load(folder)).expected_dice
    assert [own.parent.name for own in SHIPPED.glob(f"*/{ERROR_COSTS}")] == ["fused"]


def test_the_costs_were_fitted_to_the_shipped_weights():
    digest = hashlib.sha256((SHIPPED / "fused" / "fine.onnx").read_bytes()).hexdigest()
    assert digest.startswith("f22e1c0261da"), "Run benchmarks/error_estimate.py --fit"


def test_the_overview_starts_with_the_lowest(tmp_path):
    same = {"status": "ok", "dose_pairing": None, "doubts": 0, "source": "", "description": ""}
    same["message"] = None
    rows = [
        same | {"case": "sound", "expected_dice": 0.92, "confidence": 0.9},
        same | {"case": "worse", "expected_dice": 0.86, "confidence": 0.95},
    ]
    Cohort(tmp_path, rows, {"sound": [], "worse": []}, [], [], []).save()
    page = (tmp_path / "overview.html").read_text(encoding="utf-8")
    assert page.index('data-case="worse"') < page.index('data-case="sound"')
