import json
import pickle

import pydicom
import pytest
from rt_maker import find_regions, small_organs, small_scan

from wholeheart import InputError, Note, Region, Result
from wholeheart.core.structures import structure_named
from wholeheart.dicom.contour_files import DICOM_FILES
from wholeheart.dicom.structure_files import read_structures
from wholeheart.results.contour_options import Alias, ContourOptions
from wholeheart.results.maps import Maps
from wholeheart.results.provenance import Provenance

TABLE = "structure,name,colour\nHeart,Cœur,#ff0000\nVentricle_L,左心室,0 0 0\nA_LAD_PRV,,blue\n"


def table(tmp_path, text, encoding="utf-8"):
    (tmp_path / "names.csv").write_text(text, encoding=encoding)
    return tmp_path / "names.csv"


def test_sets_names_and_margins_however_they_are_typed():
    options = ContourOptions.of(None, ["Valves, a_lad", "LV"], ["coronaries=3", "lad = 2,5 mm"])
    assert options.structures[:3] == ("Ventricle_L", "A_LAD", "Valve_Aortic")
    assert options.margins == {"A_Coronary_L": 3, "A_LAD": 2.5, "A_Cflx": 3, "A_Coronary_R": 3}
    assert len(ContourOptions.of(structures="all").structures) == 41


def test_options_survive_being_stored_and_passed_on(tmp_path):
    options = ContourOptions.of("without-roots", "main", {"Heart": 1}, table(tmp_path, TABLE))
    assert options.names["Heart"] == Alias("Cœur", (255, 0, 0))
    assert ContourOptions.from_dict(json.loads(json.dumps(options.to_dict()))) == options
    assert ContourOptions.of(**vars(options)) == pickle.loads(pickle.dumps(options)) == options
    saved = "Our names\n\nNotes;Color;Name;Structure\n;255, 0, 0; Cœur;heart\n;black;左心室;LV\n"
    saved += "wide;#00F;;LAD_prv\n;;;\n"
    assert ContourOptions.of(names=table(tmp_path, saved, "utf-16")).names == options.names


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"structures": "A_LDA"}, "no structure 'A_LDA'. Did you mean A_LAD"),
        ({"structures": ","}, "is empty"),
        ({"margins": "A_LAD=-2"}, "negative"),
        ({"margins": "A_LAD=500"}, "0 to 50 mm"),
        ({"margins": "A_LAD"}, "NAME=MM"),
        ({"margins": {"A_LAD": float("nan")}}, "NAME=MM"),
        ({"margins": "Liver=2"}, "no structure 'Liver'"),
        ({"heart": "small"}, "rtog1106 or without-roots"),
        ({"names": {"Heart": "a_lad"}}, "both be named"),
        ({"names": {"Heart": "é" * 33}}, "64 bytes"),
        ({"names": "structure,name,colour\nHeart,Herz,300 0 0\n"}, "line 2: .* no colour"),
        ({"names": "structure,name\nHeart,Herz\nHeart,Hart\n"}, "line 3: .* another row"),
        ({"names": "structure,name\nvalves,Klappen\n"}, "is a set"),
        ({"names": "ours,theirs\nHeart,Herz\n"}, "needs the heads"),
    ],
)
def test_bad_choices_are_refused(tmp_path, options, message):
    if isinstance(options.get("names"), str):
        options = {"names": table(tmp_path, options["names"])}
    with pytest.raises(InputError, match=message):
        ContourOptions.of(**options)


def test_the_command_refuses_before_it_reads_the_scan(refusal, tmp_path):
    out = tmp_path / "out"
    assert "negative" in refusal("segment", "absent.nii", "--margin", "A_LAD=-1", "-o", out)
    assert "no structure" in refusal("export", "absent", "--structures", "Liver", "-o", out)


def test_the_clinics_names_reach_both_files_with_their_doubts(tmp_path, tool):
    patient = {"SpecificCharacterSet": "ISO_IR 100", "PatientName": "Müller^Zoë"}
    scan = small_scan(tmp_path / "ct", **patient, StudyDescription="Thorax größer")
    heart, chambers, labels = small_organs(scan.volume.grid)
    graft = Region(
        structure_named("Greffon\\é"), find_regions(heart, chambers, labels)[2].mask, False
    )
    options = ContourOptions.of(structures="Heart,LV", names=table(tmp_path, TABLE))
    Result(
        Maps(labels, labels, chambers, heart),
        Provenance(contours=options),
        extras={graft.structure.name: graft},
        section_notes={"sizes": [Note("odd_volume", "Check it.", ("LV",), is_doubt=True)]},
        scan=scan,
    ).write_dicom(tmp_path)
    for name in DICOM_FILES:
        assert list(read_structures(tmp_path / name).outlines) == ["Cœur", "左心室", "Greffon/é"]
        file = pydicom.dcmread(tmp_path / name)
        assert (file.PatientName, file.StudyDescription) == ("Müller^Zoë", "Thorax größer")
        assert "Error" not in tool("dciodvfy", tmp_path / name, check=False).stderr
    assert file.SegmentSequence[1].RecommendedDisplayCIELabValue[0] == 0
    file = pydicom.dcmread(tmp_path / "rtstruct.dcm")
    assert file.ROIContourSequence[0].ROIDisplayColor == [255, 0, 0]
    assert file.StructureSetROISequence[1].ROIDescription.startswith("In doubt")
