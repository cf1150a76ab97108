"""Radiotherapy's structures, drawn on a phantom's true labels."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rt_maker import centred_grid
from scipy import ndimage
from scipy.spatial import KDTree

import wholeheart
from wholeheart import Note, Result
from wholeheart.analysis.metrics import dice
from wholeheart.analysis.substructures import shapes
from wholeheart.analysis.substructures.corridor import evenly_spaced
from wholeheart.analysis.substructures.section import centre_lines_of
from wholeheart.core.masks import specks_in
from wholeheart.core.notes import ESTIMATED, doubts_on
from wholeheart.core.structures import (
    ATRIAL,
    CORONARIES,
    CORONARY_TREE,
    HINTED,
    RADIOTHERAPY,
    SEGMENTS,
    Label,
    renumber,
)
from wholeheart.core.volume import Grid, Volume, bounding_box
from wholeheart.io.image_files import read_image_file
from wholeheart.methods.heart_top import with_level_top
from wholeheart.methods.pose import transformed
from wholeheart.results.contour_options import ContourOptions
from wholeheart.results.hints import HINTS, hint_of
from wholeheart.results.maps import Maps
from wholeheart.results.provenance import Provenance
from wholeheart.results.redraw import with_chambers_redrawn

ARTERIES = [own.name for own in CORONARIES]


@pytest.fixture(scope="module")
def maps(phantom):
    """As release 0.2.0 stored them: the veins are in the atria."""
    box = bounding_box(phantom.labels.array, margin=12)
    labels, heart = phantom.labels.crop(box), phantom.heart.crop(box)
    heart = heart.with_array(heart.array.astype(np.uint8))
    return with_chambers_redrawn(Maps(labels, labels, heart, heart))


def changed(maps, change):
    return Maps(*map(change, (maps.labels, maps.with_veins, maps.chambers, maps.heart)))


def drawn(maps, image=None, hints=(), **options):
    result = Result(replace(maps, load_image=lambda: image), Provenance(), hints=dict(hints))
    return result.with_contours(ContourOptions.of(**options))


def hint_along(maps, line, width):
    grid = Grid.covering(maps.grid.corners, 2.0)
    return hint_of(shapes.tube(maps.grid, line, width).padded_to(maps.grid).resample(grid))


@pytest.fixture(scope="module")
def hints(maps):
    """The arteries 5 mm beside their usual course, and a tube out of each atrium."""
    lines = centre_lines_of(drawn(maps, structures="coronaries"))
    tree = np.vstack([lines["A_Coronary_R"][::-1] + (0, -5, 0), lines["A_LAD"]])
    hints = {CORONARY_TREE: hint_along(maps, tree, 6)}
    for own in ATRIAL:
        atrium = maps.grid.to_patient(np.argwhere(maps.chambers.array == Label[own.made_from[0]]))
        start = atrium[atrium[:, 0].argmax()]
        hints[own.name] = hint_along(maps, np.array([start, start + (20, 0, 0)]), 10)
    return hints


@pytest.fixture(scope="module")
def result(maps, hints):
    atrial = {own.name: hints[own.name] for own in ATRIAL}
    return drawn(maps, hints=atrial, structures="all", margins="A_LAD=5")


def points(result, name):
    mask = next(own.mask for own in result.regions() if own.structure.name == name)
    return mask.grid.to_patient(np.argwhere(mask.array))


def gap(result, first, second):
    return KDTree(points(result, second)).query(points(result, first))[0]


def test_all_are_drawn_and_two_sets_are_not_by_default(result, maps):
    names = [own.name for own in RADIOTHERAPY]
    assert len(names) == 41
    assert [own.structure.name for own in result.regions()] == [*names, "A_LAD_PRV"]
    again = result.with_contours(ContourOptions())
    assert [own.structure.name for own in again.regions()] == names[:22]
    assert "A_LAD_PRV" not in again.extras


def test_arteries_are_one_tree_in_their_grooves(result):
    for name in ARTERIES:
        assert ndimage.label(result.extras[name].mask.array, np.ones((3, 3, 3)))[1] == 1
    for branch, origin in zip(
        ARTERIES, ["A_Aorta", ARTERIES[0], ARTERIES[0], "A_Aorta"], strict=True
    ):
        assert gap(result, branch, origin).min() < 2
    for name, sides in {
        "A_LAD": ("Ventricle_L", "Ventricle_R"),
        "A_Cflx": ("Ventricle_L", "Atrium_L"),
        "A_Coronary_R": ("Ventricle_R", "Atrium_R"),
    }.items():
        assert all(np.median(gap(result, name, side)) < 12 for side in sides), name
        own = result.substructures["coronaries"][name]
        width = 2 * np.sqrt(1000 * result.extras[name].volume_ml / own["length_mm"] / np.pi)
        assert width == pytest.approx(own["width_mm"], rel=0.1) and own["width_mm"] == 4


def test_an_artery_follows_the_scan_and_otherwise_says_that_it_is_estimated(result, maps):
    (note,) = result.notes
    assert (note.code, note.structures, note.is_doubt) == (ESTIMATED, tuple(ARTERIES), False)
    guess = centre_lines_of(result)["A_LAD"]
    true = evenly_spaced(guess + (3, 2, 0), 0.5)
    vessel = shapes.tube(maps.grid, true, 3).padded_to(maps.grid).array
    hu = np.where(vessel, 150, np.where(maps.labels.array > 0, 40, -90))
    hu = hu + np.random.default_rng(0).normal(0, 10, hu.shape)
    seen = drawn(maps, maps.labels.with_array(hu), structures="coronaries")
    apart = [
        np.median(KDTree(true).query(line)[0]) for line in (guess, centre_lines_of(seen)["A_LAD"])
    ]
    assert apart[0] > 2 and apart[1] < 1
    assert "A_LAD" not in seen.notes[0].structures


@pytest.mark.parametrize(
    ("matrix", "width"),
    [
        (np.diag([-1, 1, 1]), 4),
        ([[0.6, -0.8, 0], [0.8, 0.6, 0], [0, 0, 1]], 4),
        (np.eye(3) * 0.4, 2),
    ],
    ids=["mirrored", "rolled", "infant"],
)
def test_they_follow_the_heart(result, maps, matrix, width):
    moved = drawn(changed(maps, lambda own: transformed(own, matrix)), structures="all")
    assert moved.substructures["coronaries"]["A_LAD"]["width_mm"] == pytest.approx(width, abs=0.3)
    for name in moved.extras:
        centre = points(moved, name).mean(0) @ np.linalg.inv(matrix).T
        assert np.linalg.norm(centre - points(result, name).mean(0)) < 5, name


def test_an_artery_follows_its_hint_also_once_loaded(result, maps, hints, tmp_path):
    hinted = drawn(maps, maps.labels.with_array(np.zeros(maps.grid.shape, np.int16)), hints)
    usual, line = (centre_lines_of(own)["A_Coronary_R"] for own in (result, hinted))
    apart = [np.median(KDTree(usual + (0, -5, 0)).query(own)[0]) for own in (usual, line)]
    assert apart[1] < 0.6 * apart[0] and hinted.substructures["hint_ignored"] is None
    assert len(hinted.regions()) == 22 and not hinted.structures.keys() & {*HINTED}

    loaded = Result.load(hinted.save(tmp_path / "out"))
    assert loaded.measured().substructures == hinted.substructures
    wholeheart.export(loaded, None, tmp_path / "masks", formats="masks", structures="atrial")
    for own in ATRIAL:
        mask = read_image_file(tmp_path / "masks" / f"{own.name}.nii.gz")
        # A cylinder with round ends.
        assert mask.array.sum() * mask.grid.voxel_ml == pytest.approx(2.09, rel=0.15)
    (tmp_path / "out" / HINTS).write_bytes(b"PK\x03\x04")
    with pytest.raises(wholeheart.InputError, match=f"{HINTS} is truncated"):
        Result.load(tmp_path / "out")


@pytest.mark.parametrize(
    ("matrix", "reason"), [(np.diag([-1, 1, 1]), "usual arrangement"), (np.eye(3) / 2, "adults")]
)
def test_hints_count_only_in_usual_adults(maps, hints, matrix, reason):
    maps = changed(maps, lambda own: transformed(own, matrix))
    hints = {name: transformed(own, matrix) for name, own in hints.items()}
    plain, hinted = (drawn(maps, None, own, structures="coronaries,atrial") for own in ({}, hints))
    content = hinted.substructures
    assert content["coronaries"] == plain.substructures["coronaries"]
    reasons = [content["hint_ignored"], *(content["left_out"][own.name] for own in ATRIAL)]
    assert all(reason in own for own in reasons)
    assert all("does not look" in own for own in plain.substructures["left_out"].values())


def test_a_hint_that_is_empty_a_speck_or_far_from_its_atrium_draws_nothing(result, maps):
    apex = points(result, "LV_Seg17").mean(0)
    atrium = points(result, "Atrium_L").mean(0)
    for hint in (
        hint_of(Volume(np.zeros((4, 4, 4)), Grid.upright((4, 4, 4), 2.0))),
        hint_along(maps, np.array([atrium, atrium + 1]), 5),
        hint_along(maps, np.array([apex, apex + 5]), 12),
    ):
        found = drawn(maps, hints={"Atrium_L_App": hint}, structures="LAA")
        assert found.substructures["left_out"] == {"Atrium_L_App": "the model finds none"}


def test_a_models_channels_are_hints_unless_its_user_labelled_them(phantom_file, model):
    def with_channels(inputs):
        logits = model.networks["fine"](inputs)[:, :12]
        atrium, nothing = logits[:, Label.LA] - logits[:, :11].max(1) + 2, logits[:, 0] * 0 - 9
        return np.concatenate([logits, np.stack([nothing, nothing, atrium], 1)], 1)

    masks = ["Heart", *HINTED]
    told = replace(model.description, masks=masks, labels=[*model.description.classes, *masks])
    networks = model.networks | {"fine": with_channels}
    found = wholeheart.segment(phantom_file, model=wholeheart.Model(told, networks))
    assert found.hints.keys() == {*HINTED}
    assert not {*HINTED} & {*found.structures, *found.provenance.confidence}
    assert not any(note.concerns(CORONARY_TREE) or note.code == "not_found" for note in found.notes)
    asked = found.with_contours(ContourOptions.of(structures="all"))
    assert np.median(gap(asked, "Atrium_L_App", "Atrium_L")) == 0

    theirs = replace(told, card="card.md", kept_hints=[CORONARY_TREE, "Sinus_Coronary"])
    assert (theirs.hints, theirs.contoured) == (theirs.kept_hints, ["Atrium_L_App"])


def test_valves_nodes_and_the_base_lie_where_they_are_defined(result):
    for name, neighbours in {
        "Valve_Aortic": ("A_Aorta", "Ventricle_L"),
        "Valve_Pulmonic": ("A_Pulmonary", "Ventricle_R"),
        "Valve_Mitral": ("Atrium_L", "Ventricle_L"),
        "Valve_Tricuspid": ("Atrium_R", "Ventricle_R"),
        "CN_Sinoatrial": ("Atrium_R", "V_Venacava_S"),
        "CN_Atrioventricular": ("Atrium_L", "Atrium_R", "Ventricle_L", "Ventricle_R"),
    }.items():
        gaps = [gap(result, name, own).min() for own in neighbours]
        assert max(gaps) < 4, name
        assert 2 < result.extras[name].volume_ml < 15
    assert result.extras["CN_Sinoatrial"].volume_ml == pytest.approx(4.19, rel=0.05)
    for name, low, high in (
        ("Atrium_R", 0.99, 1),
        ("A_Coronary_L", 0.9, 1),
        ("Valve_Aortic", 0.99, 1),
        ("A_LAD", 0.1, 0.35),
        ("A_Coronary_R", 0.1, 0.45),
        ("Ventricle_L", 0, 0.02),
    ):
        assert low <= (gap(result, name, "Heart_Base") < 0.1).mean() <= high, name


def test_segments_share_out_the_wall_in_the_standard_order(result, maps):
    masks = [result.extras[own.name].mask.padded_to(maps.grid).array for own in SEGMENTS]
    assert dice(np.any(masks, 0), (maps.chambers.array == 1) & (maps.labels.array != 1)) > 0.98
    assert (np.sum(masks, 0) > 1).sum() < 5

    def far(number, name):
        return np.median(gap(result, f"LV_Seg{number:02}", name))

    assert far(1, "Valve_Mitral") < far(7, "Valve_Mitral") < far(13, "Valve_Mitral")
    assert far(13, "Valve_Mitral") < far(17, "Valve_Mitral")
    for septal, lateral in ((2, 6), (3, 5), (8, 12), (9, 11), (14, 16)):
        assert far(septal, "Ventricle_R") < far(lateral, "Ventricle_R")
    for anterior, inferior in ((1, 4), (2, 3), (6, 5), (7, 10), (13, 15)):
        assert far(anterior, "A_LAD") < far(inferior, "A_LAD")


def test_the_aorta_does_not_depend_on_the_scans_length(result, maps):
    aorta = result.extras["A_Aorta"]
    whole = maps.labels.array == Label.Ao
    span = maps.grid.box_of(aorta.mask.grid)[0]
    assert whole[: span.start - 2].any() and whole[span.stop + 2 :].any() and not aorta.cut_off
    shorter = changed(maps, lambda own: own.crop(np.s_[span.start - 2 : span.stop + 2, :, :]))
    assert drawn(shorter, structures="A_Aorta").extras["A_Aorta"].volume_ml == aorta.volume_ml
    ascending = result.extras["A_Aorta_Asc"]
    assert ndimage.label(ascending.mask.array)[1] == 1
    assert 0.2 < ascending.volume_ml / aorta.volume_ml < 0.55


def test_an_unusual_heart_gets_only_what_applies(maps):
    swap = {Label.Ao: Label.PA, Label.PA: Label.Ao}
    transposed = drawn(changed(maps, lambda own: own.with_array(renumber(own.array, swap))))
    (note,) = transposed.notes
    assert set(note.structures) == {*ARTERIES, "Heart_Base"} and "not the usual" in note.text
    assert "Valve_Aortic" in transposed.extras and centre_lines_of(transposed) == {}


def test_doubts_and_the_scans_end_reach_what_is_made_from_a_chamber(result, maps):
    note = Note("odd_volume", "Check it.", ("LV",), is_doubt=True)
    assert doubts_on([note], "A_LAD_PRV") and not doubts_on([note], "V_Venacava_S")
    first = bounding_box(maps.chambers.array == 1)[0].start + 4
    cut = drawn(changed(maps, lambda own: own.crop(np.s_[first:, :, :])), margins="A_Cflx=1")
    assert cut.extras["A_Cflx_PRV"].cut_off and not result.extras["A_Cflx"].cut_off


def test_a_margin_is_as_wide_as_asked(result):
    assert gap(result, "A_LAD", "A_LAD_PRV").max() == 0
    assert 5 <= gap(result, "A_LAD_PRV", "A_LAD").max() <= 5.75


def test_a_corrected_artery_stays_and_its_margin_follows(result):
    own = result.extras["A_LAD"]
    shorter = replace(own, mask=own.mask.crop(np.s_[:10, :, :]))
    provenance = replace(result.provenance, edited=frozenset({"A_LAD"}))
    corrected = replace(result, provenance=provenance, extras=result.extras | {"A_LAD": shorter})
    again = corrected.with_contours(ContourOptions.of(margins="A_LAD=4"))
    assert again.extras["A_LAD"] is shorter
    assert gap(again, "A_LAD_PRV", "A_LAD").max() < 5


def test_choices_are_stored_and_masks_need_no_scan(phantom, maps, tmp_path, command):
    (tmp_path / "names.csv").write_text("structure,name\nA_LAD,RIVA\n")
    options = {"structures": "Heart,LAD", "margins": "A_LAD=3", "names": tmp_path / "names.csv"}
    result = drawn(maps, phantom.scan.crop(phantom.scan.grid.box_of(maps.grid)), **options)
    loaded = Result.load(result.save(tmp_path / "out"))
    assert loaded.provenance.contours == result.provenance.contours
    assert loaded.measured().extras["A_LAD_PRV"].volume_ml == result.extras["A_LAD_PRV"].volume_ml
    masks = tmp_path / "masks"
    assert command("export", tmp_path / "out", "--format", "masks", "-o", masks).returncode == 0
    assert {path.name for path in masks.glob("*.gz")} == {
        f"{name}.nii.gz" for name in ("Heart", "RIVA", "RIVA_PRV")
    }
    back = read_image_file(masks / "RIVA.nii.gz")
    assert back.grid.matches(maps.grid)
    assert (back.array == result.extras["A_LAD"].mask.padded_to(maps.grid).array).all()
    wholeheart.export(loaded, None, masks, formats="masks", structures="nodes", margins=[])
    assert len(list(masks.glob("CN_*"))) == len(list(masks.glob("*.gz"))) == 2
    with pytest.raises(wholeheart.InputError, match="folder of their own"):
        wholeheart.export(loaded, None, tmp_path / "out", formats="masks")
    (tmp_path / "out" / "segmentation.seg.nrrd").unlink()
    assert set(Result.load(tmp_path / "out").extras) == {"A_LAD", "A_LAD_PRV"}


def test_a_dome_becomes_one_plane_and_the_roots_can_go(maps):
    def topped(extent, heart=maps.heart.array, axes=maps.grid.axes):
        own = replace(maps, heart=maps.heart.with_array(heart))
        own = changed(own, lambda each: each.with_array(each.array.copy()).aligned(axes))
        return with_level_top(own, extent).heart.aligned().array

    z, y, _ = np.indices(maps.grid.shape, sparse=True)
    _, rows, _ = bounding_box(maps.heart.array)
    level = topped("rtog1106")
    top = bounding_box(level)[0].stop - 1
    slanted = maps.heart.array * (z < top - 5 + 8 * (y - rows.start) / (rows.stop - rows.start))
    mended = topped("rtog1106", slanted)
    assert dice(slanted[top], level[top]) < 0.7 < 0.9 < dice(mended[top], level[top])
    assert not mended[top + 1 :].any() and ndimage.label(mended[top])[1] == 1
    assert (mended[: top - 6] == maps.heart.array[: top - 6]).all()
    assert (topped("rtog1106", slanted, np.eye(3)) == mended).all()

    rootless, roots = topped("without-roots"), np.isin(maps.labels.array, (Label.Ao, Label.PA))
    assert (rootless <= level).all() and (rootless & roots).sum() < 0.7 * (level & roots).sum()
    assert (rootless == level)[maps.chambers.array > 0].all()


@given(st.integers(0, 1000), st.floats(0.7, 6))
def test_a_tube_is_one_piece_on_any_slices(seed, thickness):
    line = np.random.default_rng(seed).uniform(-15, 15, (4, 3))
    tube = shapes.tube(centred_grid((60, 50, 50), (thickness, 1, 1)), line, 4)
    assert ndimage.label(tube.array, np.ones((3, 3, 3)))[1] == 1
    apart = KDTree(evenly_spaced(line, 0.1)).query(tube.grid.to_patient(np.argwhere(tube.array)))[0]
    assert apart.max() < max(2.3, np.hypot(1.7, thickness / 2 + 0.2))


@given(st.integers(0, 1000), st.floats(0.2, 0.8), st.integers(1, 9))
def test_specks_are_those_that_scipy_finds(seed, share, pixels):
    mask = np.random.default_rng(seed).random((2, 14, 11)) < share
    expected = np.zeros_like(mask)
    for plane, found in zip(mask, expected, strict=True):
        for own in (np.pad(plane, 1), ~np.pad(plane, 1)):
            pieces = ndimage.label(own)[0]
            found |= (own & (np.bincount(pieces.ravel())[pieces] < pixels))[1:-1, 1:-1]
    assert specks_in(mask, pixels).tolist() == np.flatnonzero(expected).tolist()


@pytest.mark.slow
def test_the_breast_plan_has_its_arteries_and_all_seven_limits(data, model):
    plan = data / "planning" / "breast" / "dicom.zip"
    result = wholeheart.segment(plan, model=model)
    plaque = {"A_LAD": (29.0, -284.0, -23.4), "A_Cflx": (23.7, -243.4, -38.4)}
    for name, place in plaque.items():
        assert np.linalg.norm(points(result, name) - place, axis=1).min() < 4
    limits = wholeheart.dose(result, plan, protocol="degro-breast").to_dict()["limits"]
    assert [limit["status"] for limit in limits] == ["met"] * 7
