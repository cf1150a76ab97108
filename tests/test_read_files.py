import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
from scipy.spatial.transform import Rotation

from wholeheart import InputError, read_scan
from wholeheart.core.volume import Grid, Volume
from wholeheart.io.image_files import read_image_file, write_nifti
from wholeheart.io.label_maps import read_label_map

SUFFIXES = [".nii", ".nii.gz", ".nrrd", ".mha", ".mhd"]


@pytest.fixture
def hu(phantom):
    return phantom.scan.array[::6, ::5, ::4].copy()


def write_with_itk(array, path, *, compress=False):
    image = SimpleITK.GetImageFromArray(array, isVector=False)
    if array.ndim == 3:
        image.SetSpacing((0.7, 0.9, 2.5))
        image.SetOrigin((10, -20, 30))
        image.SetDirection(Rotation.from_rotvec((0.3, 2, -1)).as_matrix().ravel())
    SimpleITK.WriteImage(image, path, compress)
    return image


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_geometry_survives_from_itk_and_back(suffix, hu, tmp_path):
    image = write_with_itk(hu, tmp_path / f"scan{suffix}")
    volume = read_scan(tmp_path / f"scan{suffix}").volume
    np.testing.assert_array_equal(volume.array, hu)
    write_nifti(volume, tmp_path / "again.nii.gz")
    again = SimpleITK.ReadImage(tmp_path / "again.nii.gz")
    np.testing.assert_array_equal(SimpleITK.GetArrayFromImage(again), hu)
    corner = image.TransformIndexToPhysicalPoint((30, 20, 10))
    np.testing.assert_allclose(volume.grid.to_patient((10, 20, 30)), corner, atol=1e-3)
    np.testing.assert_allclose(again.TransformIndexToPhysicalPoint((30, 20, 10)), corner, atol=1e-3)


def test_a_tilted_grid_survives_nifti(hu, tmp_path):
    grid = Grid.from_axes(hu.shape, [(0, 0, 1), (0, 0.95, 0), (2, -0.3, 0)], (1, 2, 3))
    write_nifti(Volume(hu, grid), tmp_path / "tilted.nii.gz")
    assert read_image_file(tmp_path / "tilted.nii.gz").grid.matches(grid)


@pytest.mark.parametrize(
    "store",
    [
        lambda hu: (hu + 1024).astype(np.uint16),
        lambda hu: (hu + 1024).astype(np.float64),
        lambda hu: np.where(hu == -1024, -2000, hu + 1024).astype(np.int16),
        lambda hu: np.where(hu == -1024, -3024, hu).astype(np.int32),
        lambda hu: np.where(hu == -1024, np.nan, hu).astype(np.float32),
    ],
)
def test_offsets_and_padding_give_the_same_hounsfield_units(store, hu, tmp_path):
    hu[:, :4] = -1024
    nibabel.Nifti1Image(store(hu).T, np.eye(4)).to_filename(tmp_path / "SCAN.NII.GZ")
    np.testing.assert_array_equal(read_scan(tmp_path / "SCAN.NII.GZ").volume.array, hu)


def test_scaled_big_endian_nifti_2(hu, tmp_path):
    header = nibabel.Nifti2Header(endianness=">")
    nibabel.Nifti2Image(hu.T * 1.0, np.eye(4), header, dtype="u2").to_filename(tmp_path / "a.nii")
    np.testing.assert_array_equal(read_scan(tmp_path / "a.nii").volume.array, hu)


@pytest.mark.parametrize("suffix", [".nii.gz", ".mha", ".nrrd"])
def test_a_4d_file_needs_a_phase(suffix, hu, tmp_path):
    path = tmp_path / f"beat{suffix}"
    write_with_itk(np.stack([hu, hu[::-1]]), path)
    with pytest.raises(InputError, match="--phase 1 to 2"):
        read_scan(path)
    np.testing.assert_array_equal(read_scan(path, phase=2).volume.array, hu[::-1])


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("suffix", SUFFIXES[:4])
@pytest.mark.parametrize("share", [0, 0.002, 0.5, 0.99])
def test_truncated_files_are_refused(suffix, compress, share, hu, tmp_path):
    path = tmp_path / f"scan{suffix}"
    write_with_itk(hu, path, compress=compress)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="truncated or damaged"):
        read_scan(path)


def test_the_user_can_replace_the_geometry(hu, tmp_path):
    nibabel.Nifti1Image(hu.T, np.eye(4)).to_filename(tmp_path / "blank.nii")
    grid = read_scan(tmp_path / "blank.nii", spacing=(0.2, 0.3, 0.5), orientation="lpi").volume.grid
    np.testing.assert_allclose(grid.to_patient((1, 1, 1)), (0.2, 0.3, -0.5))
    for wrong in (
        {"orientation": "LRS"},
        {"orientation": "XYZ"},
        {"spacing": (1, 0, 1), "orientation": "LPS"},
    ):
        with pytest.raises(InputError, match="must"):
            read_scan(tmp_path / "blank.nii", **wrong)


def test_no_mri_passes_for_ct(data, tmp_path):
    for path in sorted((data / "hearts" / "mri" / "imagesTr").iterdir())[::3]:
        volume = read_image_file(path)
        values = volume.array.astype(np.float32)
        for array in (values, 5 * values, 16 * values, (values - values.mean()) / values.std()):
            write_nifti(volume.with_array(array), tmp_path / "mri.nii.gz")
            with pytest.raises(InputError, match="MRI"):
                read_scan(tmp_path / "mri.nii.gz")


def test_label_schemes(tmp_path):
    write_with_itk(np.arange(9, dtype=np.float32).repeat(4).reshape(9, 2, 2), tmp_path / "l.nrrd")
    ours = read_label_map(tmp_path / "l.nrrd", "HVSMR").array[:, 0, 0]
    assert ours.tolist() == [0, 1, 2, 3, 4, 6, 7, 8, 9]
    with pytest.raises(InputError, match=r"value 8.*--labels"):
        read_label_map(tmp_path / "l.nrrd")


@pytest.mark.parametrize(
    "change", [np.diag([-1, 1, 1, 1]), np.diag([1, 1, 2, 1]), np.eye(4, k=3) * 9 + np.eye(4)]
)
def test_an_sform_and_a_qform_that_disagree_are_both_shown(change, hu, tmp_path):
    image = nibabel.Nifti1Image(hu.T, np.diag([-2.0, -2, 3, 1]))
    image.set_qform(change @ image.affine, "scanner", update_affine=False)
    image.to_filename(tmp_path / "scan.nii")
    with pytest.raises(InputError, match=r"sform is LPS, .* 2 x 2 x 3 mm.*qform is [LR]PS"):
        read_scan(tmp_path / "scan.nii")
    assert read_scan(tmp_path / "scan.nii", orientation="LPS").volume.grid.spacing[0] == 3


@pytest.mark.parametrize(("unit", "mm"), [("cm", 10), ("m", 1000), ("mm", 1), ("ell", None)])
def test_the_units_of_an_nrrd_file_are_honoured(unit, mm, hu, tmp_path):
    header = {"space": "LPS", "space units": [unit] * 3, "space origin": np.array([1.0, 0, 0])}
    nrrd.write(str(tmp_path / "a.nrrd"), hu.T, header | {"space directions": np.eye(3) / 500})
    if mm is None:
        with pytest.raises(InputError, match="lengths in 'ell'"):
            read_scan(tmp_path / "a.nrrd")
    else:
        grid = read_scan(tmp_path / "a.nrrd").volume.grid
        np.testing.assert_allclose(grid.to_patient((0, 0, 500)), (2 * mm, 0, 0))


@pytest.mark.parametrize("dtype", ["u1", ">i2", "<f4"])
@pytest.mark.parametrize("count", [0, 1, 6])
def test_a_sparse_file_keeps_only_its_box_and_loses_nothing(tmp_path, monkeypatch, dtype, count):
    monkeypatch.setattr("wholeheart.io.image_files.SLAB_VOXELS", 2 * 8 * 7)
    values = np.zeros((9, 8, 7), dtype)
    values[*np.random.default_rng(count).integers(0, 7, (3, count))] = 3
    header = nibabel.Nifti1Header(endianness=">" if dtype[0] == ">" else "<")
    header.set_data_dtype(values.dtype)
    nibabel.save(nibabel.Nifti1Image(values.T, np.eye(4), header), tmp_path / "a.nii.gz")
    read = read_image_file(tmp_path / "a.nii.gz", sparse=True)
    assert read.part.grid.shape == read.with_array(values).trimmed().grid.shape
    np.testing.assert_array_equal(read.array, values)
