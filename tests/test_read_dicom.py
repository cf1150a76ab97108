import copy
import shutil
import zipfile

import highdicom
import imagecodecs
import numpy as np
import pydicom
import pytest
import SimpleITK
from dicom_maker import ct_slices, save
from pydicom import uid
from scipy.spatial.transform import Rotation

from wholeheart import InputError, read_scan
from wholeheart.core.volume import Grid, Volume
from wholeheart.dicom.series import read_series

UPRIGHT = Grid.upright((8, 32, 34), (2.5, 0.7, 0.9), (-11, 20, 305))
ONE_SERIES = {"StudyInstanceUID": "1.1", "SeriesInstanceUID": "1.2", "FrameOfReferenceUID": "1.3"}
POSITIONS = {
    "head first": np.eye(3),
    "feet first": np.diag([-1, 1, -1]),
    "prone": np.diag([-1, -1, 1]),
    "oblique": Rotation.from_euler("xyz", (20, -15, 30), degrees=True).as_matrix(),
}


def ct(grid=UPRIGHT, seed=0):
    return Volume(np.random.default_rng(seed).integers(-1000, 500, grid.shape, np.int16), grid)


def assert_reads_as(path, volume, **options):
    scan = read_scan(path, **options)
    assert scan.volume.grid.matches(volume.grid)
    np.testing.assert_array_equal(scan.volume.array, volume.array)
    return scan


@pytest.mark.parametrize("turn", POSITIONS.values(), ids=POSITIONS)
def test_slices_are_sorted_by_position_as_itk_sorts_them(turn, tmp_path):
    volume = ct(Grid.from_axes(UPRIGHT.shape, turn @ UPRIGHT.axes, (5, 6, 7)))
    slices = ct_slices(volume)
    for number, dataset in zip((3, 1, 8, 2, 5, 7, 4, 6), slices, strict=True):
        dataset.InstanceNumber = number
    save(slices, tmp_path / "a" / "b")
    scan = assert_reads_as(tmp_path, volume)
    assert scan.review == []
    names = SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path / "a" / "b"))
    theirs = SimpleITK.ReadImage(names).TransformIndexToPhysicalPoint((30, 20, 7))
    np.testing.assert_allclose(scan.volume.grid.to_patient((7, 20, 30)), theirs, atol=1e-3)


def test_gantry_tilt_keeps_every_slice_in_its_place(tmp_path):
    axes = UPRIGHT.axes.copy()
    axes[:, 1] = Rotation.from_euler("x", 18, degrees=True).apply(axes[:, 1])
    volume = ct(Grid.from_axes(UPRIGHT.shape, axes, (0, 0, 0)))
    scan = assert_reads_as(save(ct_slices(volume), tmp_path), volume)
    assert "18.0 degrees" in scan.review[0]


def test_a_missing_slice_moves_no_other(tmp_path):
    volume = ct()
    slices = ct_slices(volume)
    scan = read_scan(save(slices[:3] + slices[4:], tmp_path))
    assert scan.volume.grid.matches(volume.grid)
    np.testing.assert_array_equal(np.delete(scan.volume.array, 3, 0), np.delete(volume.array, 3, 0))
    np.testing.assert_allclose(scan.volume.array[3], volume.array[[2, 4]].mean(0), atol=1)
    assert "5.0 mm" in scan.review[0]


def test_uneven_slices_are_interpolated_by_position(tmp_path):
    heights = np.array([0, 2, 4, 6, 11, 16, 21, 26])
    ramp = Volume(np.ones(UPRIGHT.shape, np.int16) * (heights[:, None, None] * 10 - 900), UPRIGHT)
    slices = ct_slices(ramp)
    for dataset, height in zip(slices, heights, strict=True):
        dataset.ImagePositionPatient = [0, 0, int(height)]
    volume = read_scan(save(slices, tmp_path)).volume
    assert volume.grid.spacing[0] == pytest.approx(2)
    np.testing.assert_allclose(volume.array[:, 0, 0], np.arange(14) * 20 - 900)


def test_clutter_beside_one_series_is_passed_over(tmp_path):
    volume = ct()
    slices = ct_slices(volume)
    same_series = {"SeriesInstanceUID": slices[0].SeriesInstanceUID}
    side = Grid.from_axes((1, 32, 34), UPRIGHT.axes[:, [2, 0, 1]], (0, 0, 0))
    report = ct_slices(ct(), SOPClassUID=uid.SecondaryCaptureImageStorage)[0]
    del report.ImagePositionPatient
    clutter = [
        *ct_slices(ct(), ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]),
        *ct_slices(ct(side), **same_series),
        *ct_slices(ct(), Modality="PT", SOPClassUID=uid.PositronEmissionTomographyImageStorage),
        report,
    ]
    save(slices + clutter, tmp_path / "export")
    save(slices[:3], tmp_path / "export" / "copy")
    (tmp_path / "export" / "notes.txt").write_text("not an image")
    (tmp_path / "export" / "._1.dcm").write_bytes(b"\0\5")
    assert_reads_as(tmp_path / "export", volume)
    assert_reads_as(shutil.make_archive(tmp_path / "all", "zip", tmp_path / "export"), volume)


def test_several_series_are_listed_and_one_can_be_chosen(tmp_path):
    first, second = ct_slices(ct(), SeriesDescription="Lung"), ct_slices(ct(seed=1))
    save(first + second, tmp_path)
    with pytest.raises(InputError, match="--series") as refusal:
        read_scan(tmp_path)
    assert f"{first[0].SeriesInstanceUID}  8 slices  'Lung'" in str(refusal.value)
    assert_reads_as(tmp_path, ct(seed=1), series=second[0].SeriesInstanceUID)
    with pytest.raises(InputError, match=r"no CT series 1\.2\.3"):
        read_scan(tmp_path, series="1.2.3")


@pytest.mark.parametrize("keyword", ["NominalPercentageOfCardiacPhase", "TriggerTime", None])
def test_phases_of_one_series_are_kept_apart(keyword, tmp_path):
    for phase, value in enumerate((40, 100)):
        slices = ct_slices(ct(seed=phase), **ONE_SERIES)
        for dataset in slices:
            dataset.update({keyword: value} if keyword else {})
            dataset.InstanceNumber += 0 if keyword else 8 * phase
        save(slices, tmp_path)
    with pytest.raises(InputError, match="2 phases"):
        read_scan(tmp_path)
    assert_reads_as(tmp_path, ct(seed=1), phase=2)
    with pytest.raises(InputError, match="no phase 3"):
        read_scan(tmp_path, phase=3)


@pytest.mark.parametrize(
    "keyword", ["PatientID", "PatientName", "StudyInstanceUID", "FrameOfReferenceUID"]
)
def test_one_uid_does_not_join_patients_studies_or_frames(keyword, tmp_path):
    slices = ct_slices(ct(), **ONE_SERIES)
    for dataset in slices[4:]:
        dataset.update({keyword: "9"})
    with pytest.raises(InputError, match=r"2 CT series\. Those that share a UID"):
        read_scan(save(slices, tmp_path))
    halves = [read_scan(tmp_path, series=f"1.2/{number}").volume for number in (1, 2)]
    halves.sort(key=lambda half: half.grid.to_patient((0, 0, 0))[2])
    np.testing.assert_array_equal(np.vstack([half.array for half in halves]), ct().array)


def test_a_frame_of_reference_for_each_file_parts_nothing(tmp_path):
    slices = ct_slices(ct())
    for dataset in slices:
        dataset.FrameOfReferenceUID = uid.generate_uid()
    assert_reads_as(save(slices, tmp_path), ct())


def test_enhanced_multi_frame(tmp_path):
    slices = ct_slices(ct(), Manufacturer="Maker", ContentDate="20200101", ContentTime="120000")
    enhanced = highdicom.legacy.LegacyConvertedEnhancedCTImage(
        slices[::-1], uid.generate_uid(), 2, uid.generate_uid(), 1
    )
    enhanced.save_as(tmp_path / "enhanced.dcm")
    assert_reads_as(tmp_path / "enhanced.dcm", ct())


def signed(slices):
    for dataset in slices:
        hu = dataset.pixel_array.astype(np.int16) - 1024
        dataset.set_pixel_data(hu, "MONOCHROME2", 12)
        dataset.RescaleIntercept = 0
    return slices


@pytest.mark.parametrize("stored", [list, signed])
@pytest.mark.parametrize(
    "encoder",
    [
        ("dcmcjpeg", "+e1"),
        ("dcmcjpls",),
        ("dcmcrle",),
        ("dcmconv", "+tb"),
        ("dcmconv", "+ti", "-F"),
    ],
    ids=" ".join,
)
def test_transfer_syntaxes_written_by_dcmtk(encoder, stored, tool, tmp_path):
    for path in list(save(stored(ct_slices(ct())), tmp_path).iterdir()):
        tool(*encoder, path, path.with_suffix(""))
        path.unlink()
    assert_reads_as(tmp_path, ct())


def test_jpeg_2000(tmp_path):
    slices = signed(ct_slices(ct()))
    for dataset in slices:
        stream = imagecodecs.jpeg2k_encode(dataset.pixel_array, codecformat="j2k", reversible=True)
        dataset.PixelData = pydicom.encaps.encapsulate([stream])
        dataset.file_meta.TransferSyntaxUID = uid.JPEG2000Lossless
    assert_reads_as(save(slices, tmp_path), ct())


def test_padding_becomes_air(tmp_path):
    slices = signed(ct_slices(ct()))
    pixels = slices[0].pixel_array.copy()
    pixels[0] = -2000
    slices[0].set_pixel_data(pixels, "MONOCHROME2", 16)
    assert (read_scan(save(slices, tmp_path)).volume.array[0, 0] == -1024).all()


@pytest.mark.parametrize("length", [0, 100, 140, 300, 500, 700, 1000, -2])
def test_a_truncated_slice_is_named_and_never_skipped(length, tmp_path):
    victim = sorted(save(ct_slices(ct()), tmp_path).iterdir())[2]
    victim.write_bytes(victim.read_bytes()[:length])
    with pytest.raises(InputError, match=f"{victim.name} is truncated"):
        read_scan(tmp_path)


@pytest.mark.filterwarnings("ignore")
def test_damage_anywhere_gives_a_scan_or_a_refusal(tmp_path):
    victim = sorted(save(ct_slices(ct()), tmp_path).iterdir())[0]
    original, rng, refusals = victim.read_bytes(), np.random.default_rng(0), 0
    for _ in range(150):
        damaged = np.frombuffer(original, np.uint8).copy()
        damaged[rng.integers(132, 1100, 3)] = rng.integers(0, 256, 3)
        victim.write_bytes(damaged.tobytes())
        try:
            read_scan(tmp_path)
        except InputError:
            refusals += 1
    assert refusals > 10


def test_what_is_no_ct_volume_is_refused(tmp_path):
    with pytest.raises(InputError, match="MR images"):
        read_scan(save(ct_slices(ct(), Modality="MR"), tmp_path / "mri"))
    with pytest.raises(InputError, match="2D"):
        read_scan(save(ct_slices(ct())[:1], tmp_path / "slice"))
    slices = ct_slices(ct())
    repeat = copy.deepcopy(slices[2])
    repeat.PixelData = slices[3].PixelData
    repeat.SOPInstanceUID = uid.generate_uid()
    with pytest.raises(InputError, match="several slices at some positions"):
        read_scan(save([*slices, repeat], tmp_path / "repeat"))


@pytest.mark.parametrize("case", ["breast", "lung1-002"])
def test_real_plans_read_as_itk_reads_them(case, data, tmp_path):
    shutil.unpack_archive(data / "planning" / case / "dicom.zip", tmp_path)
    scan = read_scan(tmp_path)
    series = scan.dicom.frames[0].get("SeriesInstanceUID")
    names = SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path), series)
    theirs = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(names))
    np.testing.assert_allclose(scan.volume.array, theirs.clip(-1024), atol=1)


def test_a_real_compressed_scan_saved_again_by_pydicom_is_the_same(data, tmp_path):
    source = data / "planning" / "breast" / "dicom.zip"
    with zipfile.ZipFile(source) as archive:
        for number, member in enumerate(archive.infolist()):
            if not member.is_dir():
                pydicom.dcmread(archive.open(member), force=True).save_as(tmp_path / str(number))
    np.testing.assert_array_equal(read_scan(tmp_path).volume.array, read_scan(source).volume.array)


@pytest.mark.parametrize("intercept", [0, -1024, -32768, 500])
@pytest.mark.parametrize("dtype", [np.int16, np.uint16])
def test_every_stored_value_gives_its_hounsfield_units(tmp_path, dtype, intercept):
    limits = np.iinfo(dtype)
    stored = np.random.default_rng(0).integers(limits.min, limits.max, (12, 8, 8), dtype)
    stored[::2] //= 2  # Slices that fit in 16 signed bits are shifted by another path.
    slices = ct_slices(Volume(np.zeros(stored.shape, int), Grid.upright(stored.shape, 2.0)))
    for dataset, plane in zip(slices, stored, strict=True):
        dataset.set_pixel_data(plane, "MONOCHROME2", 16)
        dataset.RescaleIntercept = intercept
    found = read_series(save(slices, tmp_path)).volume.array
    np.testing.assert_array_equal(found, (stored.astype(int) + intercept).clip(-1024, 32767))
