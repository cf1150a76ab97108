import gzip

import numpy as np
import SimpleITK
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from wholeheart.core.masks import grown, without_holes
from wholeheart.core.stretching import blur
from wholeheart.core.volume import Grid, Volume, bounding_box, label_boxes, labels_on, most_likely
from wholeheart.io.deflating import gzipped

seeds = st.integers(0, 10_000)
SLOPES = np.array([1.0, -2.0, 0.5])


def random_grid(rng, shape, *, oblique, spacing=(0.8, 2.5)):
    turn = Rotation.random(rng=rng).as_matrix() if oblique else np.eye(3)[:, rng.permutation(3)]
    axes = turn * rng.choice([-1, 1], 3) * rng.uniform(*spacing, 3)
    return Grid.from_axes(shape, axes, -axes @ (np.array(shape) - 1) / 2)


def positions(grid):
    return grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1))


@given(seeds, st.booleans())
def test_resampling_keeps_a_ramp_in_its_place(seed, oblique):
    rng = np.random.default_rng(seed)
    source = random_grid(rng, (40, 42, 44), oblique=oblique)
    target = random_grid(rng, (3, 4, 5), oblique=False, spacing=(0.5, 3))
    moved = Volume(positions(source) @ SLOPES, source).resample(target)
    # Averaging whole voxels can be off centre by a tenth of one.
    tolerance = 0.1 * abs(SLOPES @ source.axes).sum()
    np.testing.assert_allclose(moved.array, positions(target) @ SLOPES, atol=tolerance)


@given(seeds, st.booleans())
def test_nearest_labels_are_scipys(seed, oblique):
    rng = np.random.default_rng(seed)
    source = random_grid(rng, rng.integers(2, 12, 3), oblique=oblique)
    target = random_grid(rng, rng.integers(2, 12, 3), oblique=False)
    target.affine[:3, 3] += rng.uniform(-2, 2, 3)
    labels = rng.integers(1, 9, source.shape, np.uint8)
    matrix = np.linalg.solve(source.affine, target.affine)
    plain = ndimage.affine_transform(labels, matrix, 0, target.shape, order=0, mode="grid-constant")
    np.testing.assert_array_equal(labels_on(Volume(labels, source), target), plain)


@given(seeds, st.booleans())
def test_aligning_moves_no_voxel(seed, oblique):
    grid = random_grid(np.random.default_rng(seed), (3, 4, 5), oblique=oblique)
    aligned = Volume(positions(grid) @ SLOPES, grid).aligned()
    np.testing.assert_allclose(aligned.array, positions(aligned.grid) @ SLOPES, atol=1e-9)
    assert (np.diag(aligned.grid.axes[::-1]) > 0).all()


def test_oblique_resampling_agrees_with_itk():
    rng = np.random.default_rng(0)
    source = random_grid(rng, (20, 21, 22), oblique=True, spacing=(2, 3))
    target = Grid.upright((9, 10, 11), 1.0, -5)
    array = rng.random(source.shape)
    image = SimpleITK.GetImageFromArray(array)
    image.SetSpacing(source.spacing[::-1])
    image.SetOrigin(source.affine[:3, 3])
    image.SetDirection((source.axes / source.spacing)[:, ::-1].ravel())
    theirs = SimpleITK.Resample(image, target.shape[::-1], outputOrigin=(-5, -5, -5))
    ours = Volume(array, source).resample(target).array
    np.testing.assert_allclose(ours, SimpleITK.GetArrayFromImage(theirs), atol=1e-5)


def test_shrinking_averages_and_fills_beyond_the_edge():
    stripes = Volume(np.indices((8, 8, 8))[2] % 2, Grid.upright((8, 8, 8), 1.0))
    shrunk = stripes.resample(Grid.upright((1, 1, 3), 4.0, 1.5), fill=-7)
    np.testing.assert_allclose(shrunk.array.ravel(), [0.5, 0.5, -7])


@given(seeds, st.booleans())
def test_most_likely_is_the_argmax_of_the_resampled_scores(seed, oblique):
    rng = np.random.default_rng(seed)
    source = Grid.upright((14, 14, 14), 2.0, -13)
    distances = [np.linalg.norm(positions(source) - rng.uniform(-6, 6, 3), axis=-1) for _ in "abc"]
    scores = np.exp([np.zeros(source.shape), *(5 - distance for distance in distances)])
    scores /= scores.sum(0)
    target = random_grid(rng, (30, 30, 30), oblique=oblique, spacing=(0.7, 1.5))
    expected = np.argmax([Volume(score, source).resample(target).array for score in scores], 0)
    assert np.mean(most_likely(scores, source, target).array != expected) < 1e-3


@given(seeds)
def test_mask_operations_agree_with_scipy(seed):
    mask = np.random.default_rng(seed).random((9, 8, 7)) < 0.02
    assert (grown(mask, 2) == ndimage.binary_dilation(mask, iterations=2)).all()
    porous = grown(mask, 3) & ~mask
    assert (without_holes(porous) == ndimage.binary_fill_holes(porous)).all()
    assert [bounding_box(mask)] == (ndimage.find_objects(mask * 1) or [(slice(0, 0),) * 3])


def test_blur_is_scipys():
    array = np.random.default_rng(0).random((3, 40, 70)) > 0.5
    theirs = ndimage.gaussian_filter(array.astype(float), (2.5, 1, 1.7), truncate=3)
    np.testing.assert_allclose(blur(array, (2.5, 1, 1.7)), theirs, atol=1e-6)


@given(seeds)
def test_a_boxed_volume_acts_as_the_whole_one(seed):
    rng, grid = np.random.default_rng(seed), Grid.upright((7, 9, 8), (2.0, 1.0, 0.5), 3.0)
    box = tuple(slice(*sorted(rng.integers(0, n + 1, 2).tolist())) for n in grid.shape)
    whole = Volume(np.zeros(grid.shape, np.uint8), grid)
    whole.array[box] = rng.integers(0, 3, whole.array[box].shape)
    boxed = whole.crop(box).padded_to(grid)
    for _ in range(5):
        steps = rng.choice([1, 1, 2, 3, -1, -2], 3).tolist()
        wanted = tuple(slice(*sorted(rng.integers(0, 10, 2))[:: np.sign(n)], n) for n in steps)
        np.testing.assert_array_equal(boxed.crop(wanted).array, whole.array[wanted])
        assert boxed.crop(wanted).used_box(1) == bounding_box(whole.array[wanted], 1)
    assert label_boxes(boxed) == label_boxes(whole)
    assert gzip.decompress(gzipped(b"start", boxed)) == b"start" + whole.array.tobytes()
    assert boxed.part.grid.shape == whole.array[box].shape
    boxed.array[0, 0, 0] = 9  # What a user writes into a map stays.
    assert boxed.trimmed().array[0, 0, 0] == 9


@given(seeds, st.integers(5, 9))
def test_thin_slices_are_averaged_into_thick_ones(seed, count):
    values = np.random.default_rng(seed).integers(-1000, 1000, (3 * count, 4, 6))
    thin = Volume(values, Grid.upright(values.shape, (1 / count, 1, 1)))
    thick = thin.resample(
        Grid.upright((3, 4, 6), 1.0, thin.grid.to_patient(((count - 1) / 2, 0, 0)))
    )
    np.testing.assert_allclose(thick.array, values.reshape(3, count, 4, 6).mean(1), atol=0.01)
