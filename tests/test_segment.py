import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK
from dicom_maker import ct_slices, save
from scipy.spatial.transform import Rotation

import wholeheart
from wholeheart.analysis.metrics import dice
from wholeheart.core.notes import Note
from wholeheart.core.volume import Grid, Volume
from wholeheart.io.image_files import read_image_file, write_nifti
from wholeheart.io.scan import Scan
from wholeheart.methods.fused import predict_fine
from wholeheart.methods.inference.framing import heart_scale
from wholeheart.methods.inference.model import SHIPPED
from wholeheart.results.quality import review_sizes
from wholeheart.results.sizes import Measurement
from wholeheart.synthesis.phantom import make_phantom


def segment(volume, model):
    return wholeheart.segment(Scan(volume, Path("phantom")), model=model)


def agreement(mask, reference):
    """Dice in patient space."""
    return dice(mask.resample(reference.grid).array > 0.5, reference.array > 0)


@pytest.fixture(scope="module")
def result(phantom, model):
    return segment(phantom.scan, model)


def test_demo_writes_the_documented_files(command, phantom, tmp_path):
    done = command("demo", "-o", tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert str(tmp_path / "report.html") in done.stdout
    scan, labels = (nibabel.load(tmp_path / f"{name}.nii.gz") for name in ("phantom", "labels"))
    assert (labels.shape, labels.get_data_dtype()) == (scan.shape, np.uint8)
    np.testing.assert_array_equal(labels.affine, scan.affine)
    found = np.asarray(labels.dataobj).T
    assert min(dice(found == value, phantom.labels.array == value) for value in range(1, 8)) > 0.75

    summary = json.loads((tmp_path / "result.json").read_text())
    assert (summary["format"], summary["method"]) == (2, "fused")
    assert list(summary["structures"])[:8] == ["Heart", "LV", "RV", "LA", "RA", "Myo", "Ao", "PA"]
    volume_ml = (found == 1).sum() * 1.5**3 / 1000
    assert summary["structures"]["LV"]["volume_ml"] == pytest.approx(volume_ml, abs=0.01)


@pytest.mark.parametrize(("scale", "contrast"), [(0.4, True), (1.15, False)])
def test_an_infant_and_an_adult_without_contrast(scale, contrast, model):
    phantom = make_phantom(scale=scale, contrast=contrast, seed=1)
    found = segment(phantom.scan, model)
    assert dice(found.heart.array, phantom.heart.array) > 0.88
    assert found.has_contrast == contrast


def test_chambers_have_walls_and_no_veins(result):
    labels, chambers = result.labels.array, result.chambers.array
    assert np.isin(chambers[labels == 5], (1, 2)).mean() > 0.9
    assert (chambers[labels == 1] == 1).mean() > 0.95
    assert (chambers == 4).sum() < 0.85 * (labels == 4).sum()
    assert result.heart.array[chambers > 0].mean() > 0.98


def test_an_oblique_scan_gives_the_same_heart(phantom, result, model):
    axes = Rotation.from_euler("xz", (20, 25), degrees=True).as_matrix() * (2.5, 1.6, 1.6)
    shape = np.array([150, 210, 210])
    oblique = phantom.scan.resample(Grid.from_axes(shape, axes, -axes @ shape / 2), -1000)
    assert agreement(segment(oblique, model).heart, result.heart) > 0.95


def test_a_cut_off_heart_with_thick_slices_is_flagged(phantom, result, model):
    middle = int(np.argwhere(phantom.heart.array)[:, 0].mean()) - 8
    found = segment(phantom.scan.crop(np.s_[middle::4, :, :]), model)
    assert found.structures["Heart"].cut_off and not result.structures["Heart"].cut_off
    assert "ends inside the heart" in found.review[0]
    assert any("6.0 mm apart" in sentence for sentence in found.review)
    assert result.label_notes == []


def test_odd_volumes_and_doubt_are_flagged(result):
    def sentences(**changes):
        notes = review_sizes(result.structures | changes, result.provenance, result.labels.grid)
        return " ".join(note.text for note in notes)

    assert "No right ventricle" in sentences(RV=Measurement(False, None, False))
    assert "unusually small" in sentences(LV=Measurement(True, 2.0, False))
    assert "implausible" in sentences(Heart=Measurement(True, 2500.0, False))
    assert "them: aorta (0.50)." in sentences(Ao=Measurement(True, 150, False, 0.99, 0.5))
    assert "these: aorta." in sentences(Ao=Measurement(True, 150, False, confidence=0.5))


def test_text_in_the_report_stays_text(result, tmp_path):
    result.with_section("scan", None, [Note("odd", "<script>alert(1)</script>")]).save(tmp_path)
    assert "<script>alert" not in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_bad_input_is_refused(refusal, phantom, phantom_file, tmp_path):
    out = tmp_path / "out"
    (tmp_path / "empty").mkdir()
    (tmp_path / "cut.nii.gz").write_bytes(phantom_file.read_bytes()[:100_000])
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(phantom.scan.array[80]), tmp_path / "2d.nii")
    write_nifti(
        phantom.scan.with_array(abs(phantom.scan.array + 1000) // 7), tmp_path / "mr.nii.gz"
    )
    causes = {
        "empty": "no DICOM files",
        "cut.nii.gz": "truncated",
        "2d.nii": "2D image",
        "mr.nii.gz": "MRI",
        "absent": "does not exist",
    }
    for name, cause in causes.items():
        assert cause in refusal("segment", tmp_path / name, "-o", out)
    assert "model.json" in refusal("segment", phantom_file, "--model", tmp_path, "-o", out)


def test_a_placeholder_geometry_reports_no_millimetres(data, refusal, model, tmp_path):
    child = read_image_file(data / "congenital" / "chd-1001.nii.gz")
    path = tmp_path / "ct_image.nii"
    nibabel.Nifti1Image((child.array[::-1] + 1024).T, np.eye(4)).to_filename(path)
    assert "--spacing" in refusal("segment", path, "-o", tmp_path / "out")
    with pytest.raises(wholeheart.InputError, match="--orientation"):
        wholeheart.segment(path, model=model, spacing=(0.25, 0.25, 0.5))
    with pytest.raises(wholeheart.InputError, match=r"upside down\. Give --orientation LPI"):
        wholeheart.segment(path, model=model, spacing=(0.25, 0.25, 0.5), orientation="LPS")
    found = wholeheart.segment(path, model=model, spacing=(0.25, 0.25, 0.5), orientation="LPI")
    assert all(size.found for size in found.structures.values())
    assert 100 < found.structures["Heart"].volume_ml < 260

    labels = found.labels.aligned().array[::2, ::4, ::4]
    (lv, rv, la, ra, _, aorta, artery) = (np.argwhere(labels == v).mean(0) for v in range(1, 8))
    up, back, left = range(3)
    assert lv[left] > rv[left] > ra[left] and la[back] > lv[back] > rv[back]
    assert min(aorta[up], artery[up]) > la[up] > lv[up]


def test_a_model_from_a_newer_release_is_refused(tmp_path):
    description = json.loads((SHIPPED / "fused" / "model.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(description | {"format": 99}))
    with pytest.raises(wholeheart.InputError, match="Upgrade"):
        wholeheart.Model.load(tmp_path)


def test_a_head_has_no_heart(data, refusal, tmp_path):
    head = data / "no-heart" / "tilted-head.zip"
    assert "No heart" in refusal("segment", head, "-o", tmp_path / "out", status=3)


def test_air_an_abdomen_and_a_neck_have_no_heart(data, model):
    chest = wholeheart.read_scan(data / "planning" / "lung1-002" / "dicom.zip").volume
    clinic = read_image_file(data / "planning" / "lung1-002" / "heart.nii.gz").aligned()
    bottom, top = np.flatnonzero(clinic.array.any((1, 2)))[[0, -1]]
    parts = (np.s_[: bottom - 5, :, :], np.s_[top + 18 :, :, :], np.s_[:, :30, :])
    for part in parts:
        with pytest.raises(wholeheart.NoHeartError):
            segment(chest.crop(part), model)


def test_progress_shows_on_a_terminal(phantom_file, tmp_path):
    reader, terminal = pty.openpty()
    arguments = [sys.executable, "-m", "wholeheart", "segment", phantom_file, "-o", tmp_path]
    process = subprocess.Popen(arguments, stderr=terminal, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    shown = b""
    with os.fdopen(reader, "rb", buffering=0) as screen:
        while process.poll() is None:
            try:
                shown += screen.read(4096)
            except OSError:
                break
    assert process.wait() == 0
    assert b"Labelling the heart" in shown


def test_real_planning_scans(data, model):
    scores = []
    for case in sorted((data / "planning").iterdir()):
        found = wholeheart.segment(next(case.glob("[dc]*")), model=model).heart.aligned()
        clinic = read_image_file(case / "heart.nii.gz").aligned()
        assert found.grid.matches(clinic.grid)
        top = np.flatnonzero(clinic.array.any((1, 2)))[-1] + 1
        scores.append(dice(found.array[:top], clinic.array[:top]))
    assert np.median(scores) >= 0.88
    assert min(scores) >= 0.82


def test_the_way_a_scan_is_stored_does_not_matter(data, model, tmp_path):
    first = wholeheart.segment(data / "planning" / "breast" / "dicom.zip", model=model)
    volume = first.scan.volume
    flipped = volume.crop(np.s_[::-1, ::-1, :])
    reordered = Volume(
        volume.array.T, Grid(volume.grid.shape[::-1], volume.grid.affine[:, [2, 1, 0, 3]])
    )
    write_nifti(flipped, tmp_path / "flipped.nii.gz")
    write_nifti(reordered, tmp_path / "reordered.nii.gz")
    save(ct_slices(volume.crop(np.s_[::-1, :, ::-1])), tmp_path / "feet first")
    for path in tmp_path.iterdir():
        found = wholeheart.segment(path, model=model)
        assert agreement(found.heart, first.heart) > 0.995
        assert np.mean(found.labels.aligned().array != first.labels.array) < 1e-4


def test_only_thin_slices_with_contrast_get_the_finer_voxels(model):
    def adult_voxel_mm(scan):
        prediction = predict_fine(scan, model)
        return prediction.image.grid.spacing[0] / heart_scale(prediction.site.volume_ml)

    thin = make_phantom(scale=0.5).scan
    thick = thin.resample(thin.grid.coarsened((1.5, 0, 0)))
    assert adult_voxel_mm(thin) == pytest.approx(1.6, rel=0.08)
    assert adult_voxel_mm(thick) == pytest.approx(2, rel=0.08)
    assert adult_voxel_mm(make_phantom(scale=0.5, contrast=False).scan) == pytest.approx(
        2, rel=0.08
    )


def test_no_map_is_built_whole_on_the_way_to_its_file(phantom, model, tmp_path):
    scan = phantom.scan
    longer = np.pad(scan.array, ((40, 0), (0, 0), (0, 0)), constant_values=-1024)
    grid = Grid.from_axes(longer.shape, scan.grid.axes, scan.grid.to_patient((-40, 0, 0)))
    result = segment(Volume(longer, grid), model)
    result.save(tmp_path)
    for name in ("labels", "with_veins", "chambers", "heart"):
        assert getattr(result.maps, name).part.grid.shape[0] < grid.shape[0]
    stored = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(tmp_path / "labels.nii.gz"))
    np.testing.assert_array_equal(stored, result.labels.array)
