import csv
import json
from functools import partial
from xml.etree import ElementTree

import numpy as np
import pydicom
import pytest
from dicom_maker import decimals
from dose_phantoms import GRADIENTS, cylinder, errors_percent, even, rising, tube_errors_percent
from hypothesis import given
from hypothesis import strategies as st
from rt_maker import (
    POSITIONS,
    centred_grid,
    circle,
    result_folder,
    rtdose,
    rtplan,
    rtstruct,
    small_organs,
    small_scan,
)

import wholeheart
from wholeheart import InputError
from wholeheart.analysis.dose.histogram import Dvh
from wholeheart.analysis.dose.metrics import Metric
from wholeheart.core.volume import Grid


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    return rtstruct(tmp_path_factory.mktemp("drawn") / "rs.dcm", {"Heart": cylinder()})


def heart(*arguments, **options):
    return wholeheart.dose(*arguments, **options).structures["Heart"]


@pytest.mark.parametrize("axis", GRADIENTS)
@pytest.mark.parametrize("shape", ["sphere", "cone"])
def test_analytic_dvhs(tmp_path, shape, axis):
    assert max(errors_percent(tmp_path, shape, axis, slice_mm=3)) < 1


@pytest.mark.parametrize("position", [name for name in POSITIONS if name != "tilted"])
def test_any_patient_position(tmp_path, position):
    assert max(errors_percent(tmp_path, "cone", "z", 12, 0.5, position)) < 1


@pytest.mark.parametrize(("diameter", "tilt", "dose_mm"), [(4, 0, 2.5), (4, 70, 5), (1.5, 40, 3)])
def test_thin_tubes(tmp_path, diameter, tilt, dose_mm):
    assert max(tube_errors_percent(tmp_path, diameter, tilt, dose_mm=dose_mm)) < 0.5


@pytest.mark.parametrize("power", [1, 3, -10, 40])
def test_geud_follows_its_integral(drawn, tmp_path, power):
    figures = heart(drawn, rtdose(tmp_path / "rd.dcm", rising), metrics=[f"gEUD(a={power})"])
    mean = (13.0 ** (power + 1) - 7.0 ** (power + 1)) / (power + 1) / 6
    assert figures[f"geud{power}_gy"] == pytest.approx(mean ** (1 / power), abs=0.005)


def test_figures_in_a_gradient(drawn, tmp_path):
    metrics = ["V11.5", "D10%", "D3.14cc", "D99cc"]
    figures = heart(drawn, rtdose(tmp_path / "rd.dcm", rising), metrics=metrics)
    expected = {"mean_gy": 10, "min_gy": 7, "max_gy": 13, "d10_gy": 12.4, "d3.14ml_gy": 11}
    assert {key: figures[key] for key in expected} == pytest.approx(expected, abs=0.05)
    assert (figures["v5_percent"], figures["v25_percent"]) == (100, 0)
    assert figures["v11.5_percent"] == pytest.approx(25, abs=0.6)
    assert figures["d99ml_gy"] is None


def test_an_even_dose_reaches_its_own_level(drawn, tmp_path):
    assert heart(drawn, rtdose(tmp_path / "rd.dcm", even(5)))["v5_percent"] == 100


def test_holes_do_not_count(tmp_path):
    path = rtstruct(tmp_path / "rs.dcm", {"Heart": cylinder(20) + cylinder(10)})
    figures = heart(path, rtdose(tmp_path / "rd.dcm", lambda x, y, z: 9 * (np.hypot(x, y) < 6)))
    assert figures["volume_ml"] == pytest.approx(9 * np.pi, rel=0.005)
    assert figures["max_gy"] == 0


@given(st.lists(st.integers(0, 7000), min_size=1, max_size=50), st.integers(0, 100))
def test_histogram_agrees_with_numpy(centigray, percent):
    gray = np.array(centigray) / 100
    dvh = Dvh(70)
    dvh.add(gray, each_ml=1)
    assert dvh.value(Metric("V", 20)) == pytest.approx(100 * np.mean(gray >= 20))
    expected = -np.quantile(-gray, percent / 100, method="inverted_cdf")
    assert dvh.value(Metric("D", percent)) == pytest.approx(expected)


@pytest.mark.parametrize("layout", ["absolute", "descending", "uneven"])
def test_frame_offsets(drawn, tmp_path, layout):
    path = rtdose(tmp_path / "rd.dcm", rising)
    file = pydicom.dcmread(path)
    keep = {"descending": np.arange(33)[::-1], "uneven": np.r_[0:16:4, 16:33]}
    keep = keep.get(layout, np.arange(33))
    z = -40 + 2.5 * keep
    file.PixelData, file.NumberOfFrames = file.pixel_array[keep].tobytes(), len(keep)
    file.ImagePositionPatient[2] = z[0]
    file.GridFrameOffsetVector = decimals(z if layout == "absolute" else z - z[0])
    file.save_as(path)
    figures = heart(drawn, path)
    assert (figures["mean_gy"], figures["d98_gy"]) == pytest.approx((10, 7.12), abs=0.04)


def test_a_plan_and_its_beams_count_once(drawn, tmp_path):
    beams = [rtdose(tmp_path / f"beam{n}.dcm", even(n), beams=[n]) for n in (1, 2)]
    plan = rtdose(tmp_path / "plan.dcm", even(3))
    copy = rtdose(tmp_path / "copy.dcm", even(3))
    group = rtdose(tmp_path / "group.dcm", even(3), beams=[1, 2], DoseSummationType="FRACTION")
    session = rtdose(tmp_path / "one.dcm", even(0.1), beams=[1], DoseSummationType="BEAM_SESSION")
    for doses in (beams, [*beams, plan], [plan, plan, copy], [group, *beams, session], tmp_path):
        assert heart(drawn, doses)["mean_gy"] == 3
    with pytest.raises(InputError, match="BEAM_SESSION dose"):
        heart(drawn, session)


def test_plans_on_different_grids_are_added(drawn, tmp_path):
    first = rtdose(tmp_path / "first.dcm", rising)
    grid = centred_grid((15, 15, 15), 4, "FFP")
    boost = rtdose(tmp_path / "boost.dcm", lambda x, y, z: 10 - z / 5, grid, plan="2.25.11")
    figures = heart(drawn, [first, boost])
    assert (figures["min_gy"], figures["max_gy"]) == (20, 20)

    references = [pydicom.dcmread(path).ReferencedRTPlanSequence[0] for path in (first, boost)]
    both = {"DoseSummationType": "MULTI_PLAN", "ReferencedRTPlanSequence": references}
    rtdose(tmp_path / "sum.dcm", even(20), **both)
    assert heart(drawn, tmp_path)["mean_gy"] == 20


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {}),
        ({"beams": [1, 2]}, {"beams": [2]}),
        ({}, {"DoseSummationType": "BEAM", "ReferencedRTPlanSequence": []}),
    ],
)
def test_doses_that_may_overlap_are_refused(drawn, tmp_path, first, second):
    rtdose(tmp_path / "first.dcm", even(3), **first)
    rtdose(tmp_path / "second.dcm", even(2), **second)
    with pytest.raises(InputError, match="same beams"):
        heart(drawn, tmp_path)


def test_a_missing_beam_is_noticed(drawn, tmp_path):
    beams = [rtdose(tmp_path / f"beam{n}.dcm", even(10 * n), beams=[n]) for n in (1, 2)]
    assert "none is missing" in wholeheart.dose(drawn, beams).review[0]
    assert not wholeheart.dose(drawn, beams, plan=rtplan(tmp_path / "rp.dcm", [5])).review
    with pytest.raises(InputError, match="also has beam 3"):
        heart(drawn, beams, plan=rtplan(tmp_path / "rp.dcm", [5], beams=(1, 2, 3)))


def test_eqd2_is_taken_point_by_point(drawn, tmp_path):
    figures = heart(drawn, rtdose(tmp_path / "rd.dcm", rising), alpha_beta=2, fractions=1)
    # The dose is even from 7 to 13 Gy, so its square averages 103, not 100.
    assert figures["eqd2"]["mean_gy"] == pytest.approx((103 + 20) / 4, abs=0.01)
    assert figures["mean_gy"] == pytest.approx(10, abs=0.005)


def test_eqd2_adds_beams_before_and_plans_after(drawn, tmp_path):
    for number in (1, 2):
        rtdose(tmp_path / f"a{number}.dcm", even(15), beams=[number])
    rtdose(tmp_path / "boost.dcm", even(10), plan="2.25.11")
    rtplan(tmp_path / "rp.dcm", [10])
    with pytest.raises(InputError, match=r"fractions of .*boost"):
        heart(drawn, tmp_path, alpha_beta=3)
    rtplan(tmp_path / "rp-boost.dcm", [5], plan="2.25.11")
    for fractions, gray in (((), 36 + 10), ((15, 2), 30 + 16), (20, 40)):
        assert heart(drawn, tmp_path, alpha_beta=3, fractions=fractions)["eqd2"]["max_gy"] == gray


def test_eqd2_does_not_guess(drawn, tmp_path):
    dose, plan = rtdose(tmp_path / "rd.dcm", even(60)), rtplan(tmp_path / "rp.dcm", [25, 5])
    with pytest.raises(InputError, match="number of fractions"):
        heart(drawn, dose, plan=plan, alpha_beta=3)
    with pytest.raises(InputError, match="needs --alpha-beta"):
        heart(drawn, dose, fractions=30)
    dose = rtdose(dose, even(60), DoseType="EFFECTIVE")
    with pytest.raises(InputError, match="EQD2 already"):
        heart(drawn, dose, plan=rtplan(plan, [30]), alpha_beta=3)


def test_limits_and_what_cannot_be_assessed(tmp_path):
    structures = {
        "BODY": [circle(38, z) for z in np.arange(-19.5, 20, 3)],
        "heart": cylinder(),
        "Left Ventricle": cylinder(5),
        "Half": cylinder(centre=(41.25, 0)),
        "Away": cylinder(centre=(200, 0)),
        "Topmost": [circle(5, z) for z in (16.5, 19.5)],
    }
    lines = ["Heart mean < 11", "LV V5 < 17", *(f"{n} max < 99" for n in ("Half", "Topmost", "RV"))]
    (tmp_path / "limits.txt").write_text("\n".join(lines))
    result = wholeheart.dose(
        rtstruct(tmp_path / "rs.dcm", structures),
        rtdose(tmp_path / "rd.dcm", rising),
        protocol=tmp_path / "limits.txt",
    )
    assert [v.status for v in result.limits] == ["met", "not met", *["not assessed"] * 3]
    assert [v.value for v in result.limits] == pytest.approx([10, 100, *[None] * 3], abs=0.005)
    half, away = result.structures["Half"], result.structures["Away"]
    assert (half["covered_percent"], half["mean_gy"]) == pytest.approx((50, 10), abs=1)
    assert half["volume_ml"] == away["volume_ml"] == result.structures["heart"]["volume_ml"]
    assert (away["covered_percent"], away["mean_gy"]) == (0, None)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"FrameOfReferenceUID": "2.25.99"}, "another frame of reference"),
        ({"DoseUnits": "RELATIVE"}, "relative units"),
        ({"grid": Grid.upright((9, 9, 9), 2.5, origin=30)}, "misses the heart"),
    ],
)
def test_the_command_refuses_a_dose_that_does_not_fit(tmp_path, refusal, fault, message):
    path = rtstruct(tmp_path / "rs.dcm", {"Body": cylinder(80), "Heart": cylinder()})
    dose = rtdose(tmp_path / "rd.dcm", even(5), **fault)
    assert message in refusal("dose", path, "--dose", dose, "-o", tmp_path / "out" / "dose.json")
    assert not (tmp_path / "out").exists()


def test_wrong_and_damaged_files_are_refused(drawn, tmp_path):
    dose = rtdose(tmp_path / "rd.dcm", even(5))
    with pytest.raises(InputError, match="no RTDOSE"):
        heart(drawn, drawn)
    with pytest.raises(InputError, match="not an RTSTRUCT"):
        heart(dose, dose)
    dose.write_bytes(dose.read_bytes()[:-5000])
    with pytest.raises(InputError, match="truncated"):
        heart(drawn, dose)


def test_a_result_folder_gives_what_its_dicom_files_give(tmp_path):
    scan = small_scan(tmp_path / "ct", "FFS")
    maps = small_organs(scan.volume.grid)
    folder = result_folder(tmp_path / "out", *maps)
    loaded = wholeheart.Result.load(folder, scan)
    loaded.with_contours().write_dicom(folder)
    dose = rtdose(tmp_path / "rd.dcm", lambda x, y, z: 20 + x / 4 + z / 5)
    result = wholeheart.dose(loaded, dose)
    assert list(result.structures) == ["Heart", "Ventricle_L", "Ventricle_R", "Atrium_L", "A_Aorta"]
    x, _, z = scan.volume.grid.to_patient(np.argwhere(maps[1].array == 1)).T
    ventricle = result.structures["Ventricle_L"]
    assert ventricle["volume_ml"] == pytest.approx(len(x) * scan.volume.grid.voxel_ml, rel=0.005)
    assert ventricle["mean_gy"] == pytest.approx(np.mean(20 + x / 4 + z / 5), abs=0.01)
    for name in ("rtstruct.dcm", "seg.dcm"):
        for organ, figures in wholeheart.dose(folder / name, dose).structures.items():
            for key in ("volume_ml", "mean_gy", "max_gy", "cut_off"):
                assert figures[key] == pytest.approx(result.structures[organ][key], rel=0.005)


def test_very_thin_slices_give_the_figures_of_their_voxels(tmp_path):
    maps = small_organs(centred_grid((400, 45, 51), (0.125, 1, 1)))
    folder = result_folder(tmp_path / "out", *maps)
    found = heart(folder, rtdose(tmp_path / "rd.dcm", rising))
    gray = rising(*maps[0].grid.to_patient(np.argwhere(maps[0].array)).T)
    assert found["volume_ml"] == pytest.approx(len(gray) * maps[0].grid.voxel_ml, rel=0.005)
    assert (found["mean_gy"], found["max_gy"]) == pytest.approx((gray.mean(), gray.max()), abs=0.05)


def test_a_folder_from_nifti_needs_the_users_word(tmp_path):
    maps = small_organs(centred_grid((20, 45, 51), (2.5, 1, 1)))
    dose = rtdose(tmp_path / "rd.dcm", even(5))
    folder = result_folder(tmp_path / "nifti", *maps, frame=None)
    with pytest.raises(InputError, match="--assume-same-frame"):
        heart(folder, dose)
    assert heart(folder, dose, assume_same_frame=True)["mean_gy"] == 5
    with pytest.raises(InputError, match="another frame"):
        heart(result_folder(tmp_path / "other", *maps, "2.25.9"), dose, assume_same_frame=True)


def test_the_command_writes_json_tables_and_a_plot(tmp_path, command):
    name = '=1+1<b>&"'
    path = rtstruct(tmp_path / "rs.dcm", {"Heart": cylinder(), name: cylinder(5)})
    dose = rtdose(tmp_path / "rd.dcm", rising)
    arguments = ("dose", path, "--dose", dose, "--protocol", "quantec", "-o", tmp_path / "d.json")
    assert "Heart V25 < 10 %: met" in command(*arguments).stdout
    saved = json.loads((tmp_path / "d.json").read_text())
    assert (saved["format"], saved["structures"][name]["covered_percent"]) == (1, 100)
    figures = list(csv.DictReader((tmp_path / "d.csv").read_text().splitlines()))
    assert [row["structure"] for row in figures] == ["Heart", f"'{name}"]
    assert float(figures[0]["mean_gy"]) == pytest.approx(10, abs=0.005)
    curve = np.loadtxt(tmp_path / "d-dvh.csv", delimiter=",", skiprows=1)
    assert curve[[0, 1000, -1], 1] == pytest.approx([100, 50, 0], abs=0.5)
    plot = ElementTree.parse(tmp_path / "d-dvh.svg")
    assert len(plot.findall(".//{*}polyline")) == 2
    assert name in [text.text for text in plot.findall(".//{*}text")]


@pytest.mark.parametrize("name", ["d.csv", "d.json", "sum.dcm"])
def test_a_users_file_is_not_replaced(drawn, tmp_path, name):
    result = wholeheart.dose(drawn, rtdose(tmp_path / "rd.dcm", rising))
    (tmp_path / name).write_text("mine")
    save = partial(result.save, tmp_path / "d.json", rtdose=tmp_path / "sum.dcm")
    with pytest.raises(InputError, match="--overwrite"):
        save()
    assert {path.name for path in tmp_path.iterdir()} == {"rd.dcm", name}
    assert (tmp_path / name).read_text() == "mine"
    save(overwrite=True)
    assert save().exists()
    with pytest.raises(InputError, match="is an input"):
        save(rtdose=tmp_path / "rd.dcm", overwrite=True)


def test_the_breast_plan_agrees_with_its_planning_system(data):
    plan = data / "planning" / "breast" / "dicom.zip"
    result = wholeheart.dose(plan, plan)
    figures = [result.structures["Heart"][key] for key in ("volume_ml", "mean_gy", "max_gy")]
    assert figures == pytest.approx([437.5, 0.643, 3.10], rel=0.02)
    assert list(map(str, result.plans)) == ["breast: 14 Gy in 7 fractions, peaking at 14.7 Gy"]
    assert "partial_course" in [note.code for note in result.notes]
