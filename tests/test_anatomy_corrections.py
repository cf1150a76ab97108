"""What a person draws or decides stays with the result, and is marked as theirs."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import wholeheart
from wholeheart import InputError, Result
from wholeheart.cohort.table import result_cells
from wholeheart.core.notes import Note
from wholeheart.core.structures import Label
from wholeheart.io.image_files import write_nifti
from wholeheart.reporting.section import named


@pytest.fixture(scope="module")
def saved(phantom_file, model, tmp_path_factory):
    result = wholeheart.segment(phantom_file, model=model, structures="Heart")
    return result.save(tmp_path_factory.mktemp("a") / "out")


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "out")


def test_decisions_are_stored_and_reach_every_output(command, folder):
    done = command("anatomy", folder, "--confirm", "ASD", "--deny", "patent ductus")
    assert done.returncode == 0, done.stderr
    assert "asd (by a person)" in done.stdout
    stored = json.loads((folder / "result.json").read_text())["anatomy"]
    assert (stored["findings"]["asd"], stored["evidence"]["asd"]["by"]) == (True, "person")
    page = (folder / "report.html").read_text()
    assert "Confirmed by a person" in page and "Denied by a person" in page

    result = Result.load(folder).measured()
    assert result.anatomy.decided == {"asd": True, "patent_ductus": False}
    cells = result_cells(result)
    assert (cells["findings"], cells["by_person"]) == ("asd", "asd patent_ductus")
    with pytest.raises(InputError, match="was edited"):
        result.save(folder)

    found = wholeheart.anatomy(result, confirm=["dorv"], forget=["asd"])
    assert (found.findings["asd"], found.va_connection) == (
        stored["evidence"]["asd"]["read_as"],
        "double_outlet_rv",
    )
    assert found.added_to(result).anatomy.decided == {"patent_ductus": False, "dorv": True}
    assert Result.load(folder).anatomy.decided == result.anatomy.decided


def test_a_decision_keeps_the_rest_of_the_page_unless_the_maps_were_corrected(folder):
    result = Result.load(folder)
    named(result.with_section("calcium", None, [Note("estimate", "A batch's note.")]), "Ann").save(
        folder
    )
    wholeheart.anatomy(folder, confirm=["asd"])
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "Confirmed by a person" in page and "s note." in page and "<h1>Ann</h1>" in page
    assert page.count('id="anatomy"') == 1

    heart = result.heart.array.copy()
    heart[len(heart) // 2] = 0
    write_nifti(result.heart.with_array(heart), folder / "heart.nii.gz")
    wholeheart.anatomy(folder, deny=["asd"])
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "then corrected by a person" in page and "s note." not in page


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"confirm": ["hole"]}, "no finding 'hole'"),
        ({"confirm": ["asd"], "deny": ["asd"]}, "given twice"),
        ({"confirm": ["dorv,tga"]}, "exclude each other"),
    ],
)
def test_decisions_that_make_no_sense_are_refused(saved, given, message):
    with pytest.raises(InputError, match=message):
        wholeheart.anatomy(saved, **given)


def test_an_opening_that_a_person_draws_counts_though_the_scan_shows_a_wall(folder):
    labels = Result.load(folder).labels
    left, right = (np.argwhere(labels.array == own).mean(0) for own in (Label.LV, Label.RV))
    array, index = labels.array.copy(), np.moveaxis(np.indices(labels.grid.shape), 0, -1)
    for share in np.linspace(0, 1, 12):
        ball = np.linalg.norm(index - (left + share * (right - left)), axis=-1) < 3.5
        array[ball & (array == Label.Myo)] = Label.LV
    write_nifti(labels.with_array(array), folder / "labels.nii.gz")
    result = Result.load(folder)
    for found in (result.anatomy, result.measured().anatomy):
        assert (found.findings["vsd"], found.evidence["vsd"]["by"]) == (True, "person")
    drawn = wholeheart.anatomy(result, deny=["vsd"])
    assert drawn.findings["vsd"] is False


def test_metal_is_noted_on_a_scan_without_contrast(saved):
    result = Result.load(saved)
    image = result.image.with_array(result.image.array.copy())
    centre = result.labels.grid.to_patient(np.argwhere(result.labels.array == Label.LV).mean(0))
    image.array[image.grid.box_around(np.array([centre - 3, centre + 3]))] = 3071
    plain = replace(result.provenance, has_contrast=False)
    maps = replace(result.maps, load_image=lambda: image)
    result = replace(result, provenance=plain, maps=maps).measured()
    (note,) = (note for note in result.notes if note.code == "metal")
    assert result.anatomy is None and note.concerns("Ventricle_L") and not note.concerns("RV")
