"""Diameters, volumes and defects, on a heart whose sizes are known."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from measure_phantoms import ASD, CHAMBER_RADIUS, DIAMETERS, VSD, known_heart, scan_of, too_wide

import wholeheart
from wholeheart.analysis.anatomy.reading import read_anatomy
from wholeheart.analysis.measurements.measured_heart import MeasuredHeart
from wholeheart.analysis.measurements.sheet import take_measurements
from wholeheart.core.body_size import BodySize
from wholeheart.core.intensity import OUTSIDE_HU
from wholeheart.core.notes import Note
from wholeheart.core.structures import USUAL_ATRIUM, Label, renumber
from wholeheart.io.image_files import write_nifti
from wholeheart.synthesis.phantom_heart import draw_pools

CHILD = BodySize(86, 12)


def measured(labels, image=None, body=CHILD, notes=(), anatomy=None):
    anatomy = anatomy or read_anatomy(labels, image)
    return take_measurements(MeasuredHeart(labels, image, anatomy, notes), body)


def diameters(sheet):
    return {name: sheet[name]["diameter_mm"] for name in DIAMETERS}


@pytest.fixture(scope="module")
def upright():
    labels = known_heart(0.6, 1.0)
    return labels, read_anatomy(labels)


@pytest.mark.parametrize(("size", "voxel", "seed", "slices"), [(0.35, 0.6, 3, 1), (1, 1.3, 4, 2)])
def test_diameters_and_the_defect_are_true_at_any_size_and_turn(size, voxel, seed, slices):
    sheet = measured(known_heart(size, voxel, seed, slices=slices))
    true = {name: size * mm for name, mm in DIAMETERS.items()}
    assert diameters(sheet) == pytest.approx(true, rel=0.05)
    for name in DIAMETERS:
        assert (
            0.88 * true[name] < sheet[name]["min_mm"] <= sheet[name]["max_mm"] < 1.12 * true[name]
        )
    (hole,) = sheet.defects
    assert hole["diameter_mm"] == pytest.approx(size * VSD, abs=1)
    assert hole["max_mm"] - hole["min_mm"] < voxel
    # From the septum's middle to the near edge of each valve, in the phantom's plan.
    rims = {"aortic": np.hypot(19, 25), "mitral": np.hypot(16, 25)}
    assert {name: hole["rims_mm"][name] / size for name in rims} == pytest.approx(rims, abs=2.5)


def test_the_image_overrules_labels_that_are_drawn_too_wide():
    labels = known_heart(0.6, 0.8, 5, ("vsd", "asd"))
    sheet = measured(too_wide(labels), scan_of(labels))
    assert diameters(sheet) == pytest.approx({k: 0.6 * v for k, v in DIAMETERS.items()}, rel=0.04)
    sizes = {own["kind"]: own["diameter_mm"] for own in sheet.defects}
    assert sizes == pytest.approx({"vsd": 0.6 * VSD, "asd": 0.6 * ASD}, abs=0.5)
    assert {sheet[name]["edges"] for name in DIAMETERS} == {"image"}


def test_an_oval_has_two_axes(upright):
    labels = upright[0]
    squashed = replace(labels.grid, affine=np.diag([0.7, 1, 1, 1]) @ labels.grid.affine)
    sheet = measured(replace(labels, grid=squashed))
    for name in ("descending_aorta", "mitral_annulus"):
        axes = 0.6 * DIAMETERS[name] * np.array([0.7, 0.7**0.5, 1])
        found = [sheet[name][key] for key in ("min_mm", "diameter_mm", "max_mm")]
        assert found == pytest.approx(axes, abs=0.6)


def test_body_size_gives_z_scores_and_indices(upright):
    sheet = measured(upright[0], anatomy=upright[1])
    assert sheet.bsa_m2 == pytest.approx(0.540, abs=0.001)
    # Pettersen's mean for the main pulmonary artery at this size is 13.7 mm.
    assert sheet["main_pa"]["z"] == pytest.approx(np.log(15 / 13.7) / 0.024**0.5, abs=0.15)
    assert sheet["ascending_aorta"]["z"] is None
    assert sheet["lv"]["ml_per_m2"] == pytest.approx(sheet["lv"]["volume_ml"] / 0.54, rel=0.01)
    nakata = np.pi / 4 * 0.6**2 * (19**2 + 15**2) / 0.54
    assert sheet.indices["nakata"]["value"] == pytest.approx(nakata, rel=0.05)
    assert sheet.indices["mcgoon"]["value"] == pytest.approx((19 + 15) / 20, rel=0.05)
    ball = 4 / 3 * np.pi * (0.06 * CHAMBER_RADIUS) ** 3
    assert ball < sheet["la"]["volume_ml"] < 1.1 * ball


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (BodySize(190, 100), "0.15 to 2"),
        (BodySize(165, 60, True), "adult"),
        (BodySize(), "unknown"),
    ],
)
def test_there_is_no_z_score_outside_the_norms(upright, body, cause):
    entry = measured(upright[0], body=body, anatomy=upright[1])["main_pa"]
    assert entry["diameter_mm"] and entry["z"] is None
    assert cause in entry["z_reason"]


def test_what_is_absent_out_of_view_dark_or_in_doubt_has_a_reason_and_no_number(upright):
    labels, anatomy = upright
    absent = measured(labels.with_array(labels.array * (labels.array != Label.PA)))
    assert absent["main_pa"]["diameter_mm"] is absent["main_pa"]["z"] is None
    assert "No pulmonary artery" in absent["main_pa"]["reason"]
    assert absent.indices["nakata"]["value"] is None

    # The scan ends inside the arch, and inside the ventricles.
    heights = labels.grid.to_patient(np.arange(len(labels.array))[:, None] * (1, 0, 0))[:, 2] / 0.6
    shown = np.flatnonzero((heights > -42) & (heights < 102))
    cut = measured(labels.crop(np.s_[shown[0] : shown[-1], :, :]))
    assert cut["transverse_arch"]["diameter_mm"] is cut["lv"]["volume_ml"] is None
    assert cut["ascending_aorta"]["diameter_mm"] == pytest.approx(0.6 * 28, rel=0.05)

    image = scan_of(labels)
    image.array[labels.array == Label.PA] = 60
    image.array[:, labels.grid.to_index((0, 0.6 * 104, 0))[1].astype(int) :] = OUTSIDE_HU
    doubt = Note("low_confidence", "Check LA.", ("LA",), is_doubt=True)
    sheet = measured(labels, image, notes=[doubt], anatomy=anatomy)
    causes = {
        "main_pa": "contrast",
        "descending_aorta": "whole",
        "la": "LA",
        "mitral_annulus": "LA",
    }
    for name, cause in causes.items():
        assert cause in sheet[name]["reason"]
    assert sheet["ascending_aorta"]["reason"] is sheet["ra"]["reason"] is None


def test_volumes_leave_out_the_veins_even_under_the_atria_s_labels():
    apart = draw_pools(spacing=2.0)
    merged = measured(apart.with_array(renumber(apart.array, USUAL_ATRIUM)))
    for label in (Label.LA, Label.RA):
        true = np.count_nonzero(apart.array == label) * apart.grid.voxel_ml
        assert merged[label.name.lower()]["volume_ml"] == pytest.approx(true, rel=0.12)
    assert measured(apart)["ra"]["volume_ml"] == pytest.approx(true, abs=0.01)


def test_the_command_writes_its_file_and_refuses_other_units(command, refusal, upright, tmp_path):
    path, out = tmp_path / "labels.nii.gz", tmp_path / "sizes.json"
    write_nifti(upright[0], path)
    assert "centimetres" in refusal(
        "measure", path, "--height-cm", 0.86, "--weight-kg", 12, "-o", out
    )
    done = command("measure", path, "--height-cm", 86, "--weight-kg", 12, "-o", out)
    assert "echocardiography" in done.stdout, done.stderr
    content = json.loads(out.read_text())
    assert content["measurements"]["main_pa"]["diameter_mm"] == pytest.approx(15, rel=0.05)
    assert len(content["measurements"]) == 17
    for options, cause in [({"weight_kg": 3500}, "kilograms"), ({"weight_kg": 12}, "both")]:
        with pytest.raises(wholeheart.InputError, match=cause):
            wholeheart.measure(path, **options)


@pytest.mark.parametrize(
    ("header", "body"),
    [
        ({"PatientSize": "0.86", "PatientWeight": 12, "PatientAge": "024M"}, CHILD),
        ({"PatientSize": 172, "PatientWeight": 70, "PatientAge": "064Y"}, BodySize(172, 70, True)),
        ({"PatientSize": 0, "PatientWeight": 12}, BodySize(None, 12)),
        ({"PatientSize": 0.5, "PatientWeight": 3500}, BodySize()),
    ],
)
def test_the_header_gives_the_body_s_size(header, body):
    assert BodySize.from_header(header.get) == body


@given(st.floats(), st.floats())
def test_any_height_and_weight_are_refused_or_give_a_human_surface(height, weight):
    try:
        surface = BodySize(height, weight).surface_m2
    except wholeheart.InputError:
        return
    assert 0.04 < surface < 6


def test_a_result_keeps_its_body_size_and_shows_the_sheet(phantom_file, model, tmp_path):
    result = wholeheart.segment(phantom_file, model=model, height_cm=160, weight_kg=50)
    folder = result.save(tmp_path / "out")
    stored = json.loads((folder / "result.json").read_text())["measurements"]
    again = wholeheart.measure(folder)
    assert again.bsa_m2 == stored["bsa_m2"] == pytest.approx(1.49, abs=0.01)
    assert again.measurements == stored["measurements"]
    assert again["main_pa"]["z"] is not None
    assert wholeheart.measure(result, weight_kg=60).bsa_m2 > 1.6
    # An edit is measured afresh, also in a folder that lacks a file, as earlier releases' do.
    (folder / "chambers.nii.gz").unlink()
    labels = result.labels.with_array(result.labels.array * (result.labels.array != Label.PA))
    write_nifti(labels, folder / "labels.nii.gz")
    assert wholeheart.measure(folder)["main_pa"]["diameter_mm"] is None
    page = (folder / "report.html").read_text()
    assert f"{again['ascending_aorta']['diameter_mm']:.1f}" in page.split('id="measurements"')[1]
