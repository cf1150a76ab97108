"""3D Slicer's segmentations: ours in other readers, and others' read by their names."""

from importlib.resources import files

import nrrd
import numpy as np
import pytest
import SimpleITK
import slicerio
from hypothesis import given
from hypothesis import strategies as st
from test_datasets import GRID, LABELS, only, put, toy_ct

from wholeheart import InputError, Region, evaluate
from wholeheart.cases.datasets import read_dataset
from wholeheart.core.structures import structure_named
from wholeheart.core.volume import Volume
from wholeheart.io.image_files import read_image_file
from wholeheart.io.label_maps import read_label_map, read_mask
from wholeheart.io.segment_files import read_segments, segments_in, write_segments

SPELT = ["left ventricle", "RV", "Left Atrium", "Atrium_R", "myocardium", "aorta", "PA"]
MASKS = {name: value == LABELS for value, name in enumerate(SPELT, start=1)}
HEART = (LABELS > 0) & (LABELS < 6)


def saved(path, masks):
    regions = [Region.of(structure_named(n), Volume(mask, GRID), GRID) for n, mask in masks.items()]
    write_segments(regions, GRID, path)
    return path


def by_itk(path, names, values):
    """One layer, in another axis order."""
    image = SimpleITK.ReadImage(put(path.with_name("plain.nii.gz"), values.astype(np.uint8)))
    image = SimpleITK.DICOMOrient(image, "RAS")
    for number, name in enumerate(names):
        for key, text in (("Name", name), ("LabelValue", number + 1), ("Layer", 0)):
            image.SetMetaData(f"Segment{number}_{key}", str(text))
    SimpleITK.WriteImage(image, path, useCompression=True)
    return path


@given(st.permutations(range(7)))
def test_segments_in_any_order_are_read_by_name(tmp_path_factory, order):
    values = np.argsort([0, *(place + 1 for place in order)])[LABELS]
    path = by_itk(tmp_path_factory.mktemp("s") / "a.seg.nrrd", [SPELT[n] for n in order], values)
    np.testing.assert_array_equal(read_label_map(path).aligned(GRID.axes).array, LABELS)


def test_a_layered_and_cropped_file_lies_on_its_scans_grid(tmp_path):
    extra = {"Heart": HEART, "Ventricle_L": only(1, 5) > 0, "Lung": np.roll(LABELS == 7, 9, 2)}
    path = saved(tmp_path / "p1_seg.nrrd", extra | {"LV": LABELS == 1} | dict([*MASKS.items()][1:]))
    labels = read_label_map(path, "hvsmr")
    assert labels.grid.matches(GRID)
    np.testing.assert_array_equal(labels.array, LABELS)
    np.testing.assert_array_equal(read_mask(path).array, HEART)
    put(tmp_path / "p1.nii.gz", toy_ct(1))
    loaded = read_dataset(tmp_path, own=["Lung"]).cases[0].load()
    np.testing.assert_array_equal(loaded.labels.array, LABELS)
    assert loaded.own["Lung"].array.sum() == extra["Lung"].sum()
    assert evaluate(path, put(tmp_path / "b.nii.gz", LABELS)).cases["b"].mean_dice == 1


@given(st.integers(0, 10_000), st.sampled_from(["true", "stale", "absent"]))
def test_segments_are_whole_whatever_extents_their_header_states(tmp_path_factory, seed, extents):
    rng, masks = np.random.default_rng(seed), {}
    for name in "abcd":
        box = tuple(slice(low, low + 5) for low in rng.integers(0, np.subtract(GRID.shape, 5)))
        masks[name] = np.zeros(GRID.shape, bool)
        masks[name][box] = rng.random((5, 5, 5)) < 0.5
    masks["e"] = masks["a"] | masks["b"]
    path = saved(tmp_path_factory.mktemp("s") / "a.seg.nrrd", masks)
    values, header = nrrd.read(str(path))
    if extents == "stale":
        header["Segment2_Extent"] = "0 1 0 1 0 1"
    elif extents == "absent":
        del header["Segment2_Extent"]
    nrrd.write(str(path), values, header)
    segments, grid = segments_in(path)
    assert [own.name for own in segments] == list(masks)
    for own in segments:
        assert own.mask.grid.shape == own.mask.trimmed().grid.shape
        np.testing.assert_array_equal(own.mask.padded_to(grid).array, masks[own.name])


def test_segments_with_no_names_go_by_their_values(tmp_path):
    path = by_itk(tmp_path / "a.seg.nrrd", [f"Segment_{n}" for n in range(1, 8)], LABELS)
    np.testing.assert_array_equal(read_label_map(path).aligned(GRID.axes).array, LABELS)
    with pytest.raises(InputError, match="2 layers"):
        read_label_map(saved(path, {"Segment_1": HEART, "Segment_2": LABELS == 1}))


@pytest.mark.parametrize("name", ["Segment_2", "right ventricle endo"])
def test_a_segment_that_may_be_a_chamber_is_not_passed_over(tmp_path, name):
    path = saved(tmp_path / "a.seg.nrrd", {"LV": LABELS == 1, name: LABELS == 2})
    with pytest.raises(InputError, match=name):
        read_label_map(path)
    np.testing.assert_array_equal(read_label_map(path, extra={2: 40}).array, only(1) + 20 * only(2))


def test_a_results_segments_may_be_spelt_otherwise(tmp_path):
    masks = {"left ventricle": LABELS == 1, "RV": LABELS == 2, "right ventricle": HEART}
    found, _ = read_segments(saved(tmp_path / "a.seg.nrrd", masks | {"LAD": LABELS == 6}))
    assert [own.name for own in found] == ["LV", "RV", "Ventricle_R", "LAD"]


def test_slicerio_and_itk_read_what_we_write(tmp_path):
    masks = MASKS | {"Heart": HEART}
    path = saved(tmp_path / "a.seg.nrrd", masks)
    theirs, image = slicerio.read_segmentation(str(path)), SimpleITK.ReadImage(path)
    first = GRID.to_index(image.GetOrigin()).round().astype(int)
    layers = SimpleITK.GetArrayFromImage(image)
    box = tuple(map(slice, first, first + layers.shape[:3]))
    np.testing.assert_allclose(image.GetSpacing(), GRID.spacing[::-1])
    np.testing.assert_allclose(theirs["ijkToLPS"], GRID.crop(box).affine[:, [2, 1, 0, 3]])
    assert [own["name"] for own in theirs["segments"]] == list(masks)
    for own in theirs["segments"]:
        for layer in (theirs["voxels"][own["layer"]].T, layers[..., own["layer"]]):
            np.testing.assert_array_equal(layer == own["labelValue"], masks[own["name"]][box])


@pytest.mark.parametrize("name", ["Segmentation.seg.nrrd", "SegmentationOverlapping.seg.nrrd"])
def test_we_read_what_slicer_wrote(name):
    path = files("slicerio") / "data" / name
    (segments, grid), theirs = segments_in(path), slicerio.read_segmentation(str(path))
    assert grid.matches(read_image_file(path.with_name("CTChest4.nrrd")).grid)
    layers = nrrd.read(str(path))[0].reshape(-1, *theirs["voxels"].shape[-3:])
    for ours, own in zip(segments, theirs["segments"], strict=True):
        centre = np.argwhere(layers[own["layer"]] == own["labelValue"]).mean(0)
        found = ours.mask.grid.to_patient(np.argwhere(ours.mask.array).mean(0))
        assert ours.name == own["name"]
        np.testing.assert_allclose(found, (theirs["ijkToLPS"] @ [*centre, 1])[:3], atol=1e-3)
