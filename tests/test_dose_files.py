"""Doses as planning systems export them: each counts once, and must be plausible."""

import numpy as np
import pytest
from dose_phantoms import cylinder, even, peaked, rising
from rt_maker import centred_grid, dataset, rtdose, rtplan, rtstruct, split_into_planes

import wholeheart
from wholeheart import InputError
from wholeheart.dicom.rtdose import read_doses
from wholeheart.io.image_files import read_image_file

UNNAMED = {"ReferencedRTPlanSequence": []}


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    return rtstruct(tmp_path_factory.mktemp("drawn") / "rs.dcm", {"Heart": cylinder()})


@pytest.fixture
def mean_gy(drawn):
    return lambda *doses: round(wholeheart.dose(drawn, doses).structures["Heart"]["mean_gy"], 2)


def codes(result):
    return [note.code for note in result.notes]


def test_an_empty_dose_is_refused_alone_and_passed_over_beside_others(mean_gy, tmp_path):
    rtdose(tmp_path / "plan.dcm", even(0), DoseGridScaling="0")
    with pytest.raises(InputError, match="zero everywhere"):
        mean_gy(tmp_path)
    rtdose(tmp_path / "1.dcm", even(10), beams=[1])
    rtdose(tmp_path / "2.dcm", even(0), beams=[2])
    rtplan(tmp_path / "rp.dcm", [15])
    with pytest.raises(InputError, match="also has beam 2"):
        mean_gy(tmp_path)
    rtdose(tmp_path / "2.dcm", even(20), beams=[2])
    assert mean_gy(tmp_path) == 30


def test_two_views_of_a_dose_are_never_added(mean_gy, tmp_path):
    physical = rtdose(tmp_path / "physical.dcm", even(30))
    effective = rtdose(tmp_path / "effective.dcm", even(33), DoseType="EFFECTIVE")
    assert (mean_gy(effective, physical), mean_gy(effective)) == (30, 33)
    rtdose(effective, even(33), DoseType="EFFECTIVE", **UNNAMED)
    for references in ({}, UNNAMED):
        with pytest.raises(InputError, match="never added"):
            mean_gy(rtdose(physical, even(30), **references), effective)


def test_doses_of_unnamed_plans_are_added_only_if_each_is_given(mean_gy, tmp_path):
    doses = [rtdose(tmp_path / f"{gray}.dcm", even(gray), **UNNAMED) for gray in (30, 31)]
    with pytest.raises(InputError, match="two versions of one dose"):
        mean_gy(tmp_path)
    assert mean_gy(*doses) == 61
    assert mean_gy(doses[0], rtdose(tmp_path / "named.dcm", even(30))) == 30


def test_a_machine_check_is_not_added(mean_gy, tmp_path):
    rtdose(tmp_path / "rd.dcm", even(30))
    rtdose(tmp_path / "check.dcm", even(2), plan="2.25.11")
    rtplan(tmp_path / "rp.dcm", [1], plan="2.25.11", PlanIntent="VERIFICATION")
    assert mean_gy(tmp_path) == 30


@pytest.mark.parametrize("position", ["HFS", "FFP"])
def test_one_file_for_each_plane(mean_gy, tmp_path, position):
    grid = centred_grid((9, 9, 9), 5, position)
    whole = rtdose(tmp_path / "rd.dcm", lambda x, y, z: (10 + z / 5 + x / 9) * (z < 18), grid)
    planes = split_into_planes(whole, tmp_path / "planes")
    assert mean_gy(tmp_path / "planes") == mean_gy(*planes) == mean_gy(whole) == 10
    assert mean_gy(whole, planes[3]) == mean_gy(whole, *planes) == 10
    with pytest.raises(InputError, match="lacks some of its planes"):
        mean_gy(*planes[:4], *planes[5:])
    with pytest.raises(InputError, match="in one plane"):
        mean_gy(planes[4])


def test_a_dose_that_describes_its_own_plan(drawn, tmp_path):
    overview = dataset(
        RTPlanLabel="Left breast",
        NumberOfFractionsIncluded=10,
        PrescriptionOverviewSequence=[dataset(TotalPrescriptionDose=30)],
    )
    own = {"DoseSummationType": "PLAN_OVERVIEW", "PlanOverviewSequence": [overview], **UNNAMED}
    result = wholeheart.dose(drawn, rtdose(tmp_path / "rd.dcm", even(30), **own), alpha_beta=3)
    assert str(result.plans[0]) == "Left breast: 30 Gy in 10 fractions, peaking at 30 Gy"
    assert (result.structures["Heart"]["eqd2"]["max_gy"], result.notes) == (36, [])


@pytest.mark.parametrize(
    ("peak", "prescribed", "status", "code"),
    [
        (26, 25, "met", None),
        (15, 14, "met", "partial_course"),
        (15, None, "met", "partial_course"),
        (2.1, 50, "not assessed", "implausible_dose"),
        (2.1, None, "not assessed", "implausible_dose"),
        (5200, None, "not assessed", "implausible_dose"),
        (52, 2, "not assessed", "implausible_dose"),
    ],
)
def test_limits_need_a_plausible_dose(drawn, tmp_path, peak, prescribed, status, code):
    rtdose(tmp_path / "rd.dcm", peaked(peak))
    rtplan(tmp_path / "rp.dcm", [7], gray=prescribed)
    result = wholeheart.dose(drawn, tmp_path, protocol="quantec")
    verdict = result.limits[2]
    assert (verdict.structure, verdict.metric, verdict.status) == ("Heart", "V30", status)
    assert [own for own in codes(result) if not own.startswith("limit_")] == [code] * bool(code)
    assert verdict.partial_course == (code == "partial_course")
    assert verdict.partial_course == ("part of a course" in verdict.reason)


def test_what_else_keeps_a_limit_from_being_plainly_met(drawn, tmp_path):
    def verdict(*doses, **options):
        return wholeheart.dose(drawn, doses, protocol="degro-breast", **options).limits[0]

    def beside(gray):
        return lambda x, y, z: gray + 40 * (x > 30)

    assert verdict(rtdose(tmp_path / "rd.dcm", beside(0))).status == "not assessed"
    assert verdict(rtdose(tmp_path / "rd.dcm", beside(1), beams=[1])).status == "not assessed"
    plan = rtplan(tmp_path / "rp.dcm", [15], beams=[1])
    boost = rtplan(tmp_path / "boost.dcm", [5], plan="2.25.11")
    alone = verdict(tmp_path / "rd.dcm", plan=plan)
    assert (alone.status, alone.reason) == ("met", None)
    assert verdict(tmp_path / "rd.dcm", plan=[plan, boost]).partial_course


def test_a_limit_that_is_not_met_raises_a_note(drawn, tmp_path):
    result = wholeheart.dose(drawn, rtdose(tmp_path / "rd.dcm", even(40)), protocol="degro-breast")
    assert codes(result) == ["limit_not_met", "limit_not_assessed"]
    assert "degro-breast is not met: Heart mean < 2.5 Gy. It is 40.00 Gy" in result.review[0]


@pytest.mark.parametrize(
    ("first", "second", "summation"),
    [
        (UNNAMED, UNNAMED, "PLAN_OVERVIEW"),
        ({}, {"plan": "2.25.11"}, "MULTI_PLAN"),
        ({"beams": [1]}, {"beams": [2]}, "BEAM"),
    ],
)
def test_the_sum_is_a_valid_rtdose(drawn, mean_gy, tmp_path, tool, first, second, summation):
    grid, patient = centred_grid((15, 15, 15), 4, "FFP"), {"PatientID": "PHANTOM-1"}
    parts = [
        rtdose(tmp_path / "1.dcm", rising, **first, **patient),
        rtdose(tmp_path / "2.dcm", lambda x, y, z: 20 + x / 4, grid, **second, **patient),
    ]
    total = tmp_path / "sum.dcm"
    wholeheart.dose(drawn, parts).save(tmp_path / "dose.json", rtdose=total)
    (dose,), _ = read_doses([total])
    assert (dose.scope.summation, dose.header.PatientID) == (summation, "PHANTOM-1")
    assert mean_gy(total) == mean_gy(*parts) == 30
    assert first is UNNAMED or mean_gy(total, *parts) == 30
    checked = tool("dciodvfy", total, check=False).stderr
    assert "RTDose" in checked
    assert "Error" not in checked, checked
    tool("plastimatch", "convert", "--input", total, "--output-dose-img", tmp_path / "back.mha")
    back = read_image_file(tmp_path / "back.mha")
    x, _, z = back.grid.to_patient(np.indices(back.grid.shape).reshape(3, -1).T).T
    assert back.array.ravel() == pytest.approx(30 + z / 5 + x / 4, abs=0.51)  # At its edge.
    assert back.at([(5, 0, -10)]) == pytest.approx(29.25, abs=1e-3)
