import json

import numpy as np
import pytest
from calcium_phantoms import CORONARY, HEART_TOP, chest, coordinates, insert, nine_inserts
from dicom_maker import ct_slices, save
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from rt_maker import centred_grid, dataset, result_folder
from scipy import ndimage
from skimage.measure import label, regionprops

import wholeheart
from wholeheart import InputError
from wholeheart.analysis.calcium import agatston
from wholeheart.analysis.calcium.acquisition import acquisition_of
from wholeheart.analysis.calcium.agatston import at_standard_thickness
from wholeheart.analysis.calcium.fat import measure_fat
from wholeheart.analysis.calcium.kinds import Kind
from wholeheart.analysis.calcium.lesions import find_lesions
from wholeheart.core.volume import Volume
from wholeheart.io.image_files import read_image_file, write_nifti
from wholeheart.io.scan import Scan, read_scan
from wholeheart.synthesis.phantom import make_phantom

TINY = Volume(np.linspace(-1000, 500, 256).reshape(4, 8, 8), centred_grid((4, 8, 8), 3))


def kinds(*arguments):
    return sorted(lesion.kind.name for lesion in find_lesions(*arguments).lesions)


def add_noise(scan, sigma):
    noise = np.random.default_rng(0).normal(0, sigma, scan.grid.shape)
    return scan.with_array((scan.array + noise).astype(np.int16))


@given(arrays(np.int16, (2, 7, 7), elements=st.sampled_from([0, 0, 129, 130, 199, 200, 399, 400])))
def test_the_score_follows_its_definition(hu):
    expected = sum(
        patch.area * 0.4 * min(patch.intensity_max // 100, 4)
        for plane in hu
        for patch in regionprops(label(plane >= 130), plane)
        if patch.area * 0.4 >= 1
    )
    assert agatston.score(hu, hu >= 130, 0.4, 3).sum() == pytest.approx(expected)


@pytest.mark.parametrize(("slice_mm", "position"), [(3, "HFS"), (1.5, "FFP"), (1, "HFDL")])
def test_known_scores(slice_mm, position):
    scan, heart, labels = chest(slice_mm, 0.45, position)
    known = nine_inserts(scan)
    lesions = find_lesions(add_noise(scan, 4), heart, labels).lesions
    assert [lesion.kind for lesion in lesions] == [Kind.coronary] * 9
    measured = np.sum([(lesion.agatston, lesion.volume_mm3) for lesion in lesions], axis=0)
    assert measured == pytest.approx(known, rel=0.05)


def test_thick_slices_count_for_more():
    scan, heart, labels = chest(5, 0.45)
    known = insert(scan, CORONARY, 350, diameter=6, length=10)
    (lesion,) = find_lesions(scan, heart, labels).lesions
    assert (lesion.agatston, lesion.volume_mm3) == pytest.approx(known, rel=0.05)
    assert lesion.position_mm == pytest.approx(CORONARY, abs=0.3)
    assert lesion.nearest_structure == "Myo"


@pytest.mark.parametrize(
    ("place", "kind"),
    [
        ((2, 0, 6), "aortic_valve"),
        ((8, 13, -6), "mitral_valve"),
        ((-11, 0, 18), "aorta"),
        ((-22, 10, -6), "other"),
        ((22, 0, HEART_TOP + 9), "coronary"),
    ],
)
def test_calcium_is_sorted_by_place(place, kind):
    scan, heart, labels = chest()
    insert(scan, place, 600)
    assert kinds(scan, heart, labels) == [kind]


def test_plaque_that_runs_on_into_a_coronary_artery_is_parted():
    scan, heart, labels = chest()
    insert(scan, (11, 0, 18), 600, diameter=6, length=12)
    for x in range(14, 28):
        insert(scan, (x, 0, 19.5), 600, diameter=3, length=3)
    assert kinds(scan, heart, labels) == ["aorta", "coronary"]


def test_plaque_belongs_to_the_artery_that_it_lies_on():
    scan, heart, labels = chest()
    lines = {
        "A_Coronary_L": np.linspace((11, 0, 18), (20, 0, 18), 10),
        "A_LAD": np.linspace((21, -1, 18), (20, -22, 0), 30),
        "A_Cflx": np.linspace((21, 1, 18), (24, 14, 18), 14),
        "A_Coronary_R": np.linspace((-11, 0, 18), (-33, 14, -6), 30),
    }
    origin = insert(scan, (12.5, 0, 18), 600, diameter=3)[0]
    groove = insert(scan, (-30, 12, -6), 600)[0]  # Where the atrium's label strays over it.
    for y in range(-8, 9):
        insert(scan, (24, y, 18), 250, diameter=3)
    insert(scan, (0, -11, 18), 600)
    assert kinds(scan, heart, labels) == ["aorta", "aorta", "coronary", "other"]
    assert kinds(scan, heart, labels, lines) == ["aorta", *["coronary"] * 3]
    fork, *others = (own.arteries for own in find_lesions(scan, heart, labels, lines).lesions)
    assert fork["A_LAD"] == pytest.approx(fork["A_Cflx"], rel=0.2)
    assert {"A_Coronary_L": pytest.approx(origin, rel=0.15)} in others
    assert {"A_Coronary_R": pytest.approx(groove, rel=0.15)} in others


def test_calcium_in_muscle_and_pericardium_is_not_coronary():
    scan, heart, labels = chest()
    insert(scan, (-9, -7, -10.5), 600, diameter=2, length=3)
    insert(scan, (-33, -18, -12), 600)
    insert(scan, CORONARY, 600)
    lines = {"A_LAD": np.linspace((14, 0, 18), (28, -12, 0), 30)}
    assert kinds(scan, heart, labels) == ["coronary"] * 3
    assert kinds(scan, heart, labels, lines) == ["coronary", "other", "other"]


@pytest.mark.parametrize("first", [0, 1])
def test_overlapping_slices_score_as_standard_ones_do(first):
    scan, heart, labels = chest(1.5, 0.7)
    for offset, hu in ((0, 180), (-1.5, 50), (1.5, 50)):
        insert(scan, np.add(CORONARY, (0, 0, 0.75 + 1.5 * first + offset)), hu, length=1.5)
    standard = [own.crop(np.s_[first::2, :, :]) for own in (scan, heart, labels)]
    (expected,) = find_lesions(*standard).lesions
    found = find_lesions(scan, heart, labels, thickness_mm=3)
    assert (found.lesions[0].agatston, found.slice_mm) == (expected.agatston, 3)
    assert (found.kinds.array == (scan.array == 180)).all()


@pytest.mark.parametrize(("slice_mm", "count"), [(1.0, 3), (0.2, 15)])
def test_thin_slices_are_averaged_over_3_mm(slice_mm, count):
    hu = np.random.default_rng(0).integers(-1000, 1000, (80, 3, 2)).astype(np.int16)
    plain = ndimage.uniform_filter1d(hu.astype(float), count, axis=0)
    np.testing.assert_allclose(at_standard_thickness(hu, slice_mm), plain, atol=0.01)


@pytest.mark.parametrize("sigma", [0, 35])
def test_epicardial_fat_is_the_fat_inside_the_pericardium(sigma):
    scan, heart, labels = chest()
    known_ml = np.count_nonzero(heart.array * (scan.array == -80)) * scan.grid.voxel_ml
    fat = measure_fat(add_noise(scan, sigma), heart, labels)
    assert (fat.volume_ml, fat.mean_hu) == pytest.approx((known_ml, -80), rel=0.03)


def test_lung_bone_and_airway_give_none():
    scan, heart, labels = chest()
    insert(scan, (44, 2, 0), 900)  # A granuloma that touches the heart.
    insert(scan, (41, -2, -6), 180, diameter=2)  # The bright rim of a sharp kernel.
    insert(scan, (0, 46, 0), 300, diameter=14, length=60)  # A spine that the outline cuts into.
    insert(scan, (0, -37.5, 0), 400, diameter=2)  # Cartilage at the sternum.
    insert(scan, (0, 28, HEART_TOP + 9), 900)  # A lymph node under the carina.
    insert(scan, (-22, 0, HEART_TOP + 9), -950, diameter=10, length=12)
    insert(scan, (-22, 6, HEART_TOP + 9), 400, diameter=2)  # The cartilage of that airway.
    assert kinds(scan, heart, labels) == []


def test_a_pacing_lead_and_its_streaks_are_set_apart():
    scan, heart, labels = chest()
    insert(scan, (-22, 10, 30), 3000, diameter=3, length=72)
    insert(scan, (-22, 15, 12), 400, diameter=2)
    insert(scan, CORONARY, 600)
    assert kinds(scan, heart, labels) == ["coronary", "metal", "metal"]


@pytest.mark.parametrize("slice_mm", [1, 3])
def test_noise_is_not_calcium(slice_mm):
    scan, heart, labels = chest(slice_mm)
    insert(scan, CORONARY, 600)
    assert kinds(add_noise(scan, 35), heart, labels) == ["coronary"]
    with pytest.raises(InputError, match="noise"):
        kinds(add_noise(scan, 120), heart, labels)


def test_faint_contrast_and_a_missing_aorta_are_refused():
    with pytest.raises(InputError, match="has contrast"):
        kinds(*chest(blood_hu=100))
    scan, heart, labels = chest()
    with pytest.raises(InputError, match="no aorta"):
        kinds(scan, heart, labels.with_array(labels.array % 6))


def test_only_a_gated_standard_scan_gives_no_estimate(tmp_path):
    scan, heart, labels = chest()
    scan = add_noise(scan, 4)
    folder = result_folder(tmp_path / "result", heart, labels, labels)

    def score(name, gated=False, **header):
        ct = save(ct_slices(scan, FrameOfReferenceUID="2.25.1", **header), tmp_path / name)
        return wholeheart.calcium(ct, result=folder, gated=gated)

    assert "gated" in score("ungated", KVP=120).review[0]
    gated = score("gated", KVP=120, CardiacSynchronizationTechnique="PROSPECTIVE")
    assert not gated.estimate, gated.review
    low = score("low", gated=True, KVP=100)
    assert low.estimate
    assert "100 kV" in low.review[0]
    assert "6 mm thick and 3 mm apart" in score("thick", gated=True, SliceThickness=6).review[0]
    told = wholeheart.calcium(tmp_path / "gated", result=folder, thickness_mm=6)
    assert "6 mm thick and 3 mm apart" in told.review[0]


def test_a_field_of_view_that_cuts_the_heart_gives_an_estimate_and_no_fat(tmp_path):
    scan, heart, labels = chest()
    scan, (x, y, _) = add_noise(scan, 4), coordinates(scan.grid)
    outside = np.broadcast_to(np.hypot(x + 10, y) > 42, scan.grid.shape)
    scan.array[outside], heart.array[outside] = -1024, 0
    folder = result_folder(tmp_path / "result", heart, labels, labels, frame=None)
    found = wholeheart.calcium(Scan(scan, tmp_path), result=folder, gated=True)
    assert (found.estimate, found.epicardial_fat) == (True, None)
    assert "ends inside the heart" in found.review[0]


def test_the_voltage_of_highdicoms_enhanced_ct(tmp_path):
    from highdicom.legacy import LegacyConvertedEnhancedCTImage

    slices = ct_slices(TINY, KVP=80, AcquisitionNumber=1, Manufacturer="")
    enhanced = LegacyConvertedEnhancedCTImage(slices, "2.25.2", 1, "2.25.3", 1)
    (reason,) = acquisition_of(read_scan(save([enhanced], tmp_path))).departures
    assert "80 kV" in reason


def acquisition(folder, **header):
    return acquisition_of(read_scan(save(ct_slices(TINY, **header), folder)))


def derived(*words):
    return {"ImageType": ["DERIVED", "PRIMARY", "AXIAL", *words]}


def energy(kev):
    return {"MultienergyCTCharacteristicsSequence": [dataset(MonoenergeticEnergyEquivalent=kev)]}


@pytest.mark.parametrize(
    ("header", "reason"),
    [
        ({"KVP": 120, "RescaleType": "HU", "SeriesDescription": "CaScore 3.0 Qr36 70%"}, ""),
        (derived("VMI") | energy(70) | {"KVP": 140}, ""),
        (derived("VMI") | energy(40), "40 keV"),
        (derived("VMI"), "unknown energy"),
        ({"SeriesDescription": "MonoE 40keV[HU]"}, "40 keV"),
        (derived("MAT_REMOVED"), "taken out"),
        ({"SeriesDescription": "DE_VNC 3.0"}, "taken out"),
        (
            {"SharedFunctionalGroupsSequence": [dataset(CTXRayDetailsSequence=[dataset(KVP=80)])]},
            "80 kV",
        ),
        ({"RescaleType": "US"}, "Hounsfield"),
        ({"LossyImageCompression": "01"}, "lossy"),
    ],
)
def test_the_header_makes_an_estimate(tmp_path, header, reason):
    departures = acquisition(tmp_path, **header).departures
    assert [reason in text for text in departures] == [True] * bool(reason)


@pytest.mark.parametrize(
    "header",
    [
        derived("MIP"),
        {"SeriesDescription": "Ax MIP 3mm"},
        derived("MAT_SPECIFIC"),
        {"RescaleType": "MGML"},
        {"RealWorldValueMappingSequence": [dataset(LUTLabel="mg/ml")]},
    ],
)
def test_projections_and_material_maps_are_refused(tmp_path, header):
    with pytest.raises(InputError, match="ordinary axial slices"):
        acquisition(tmp_path, **header)


def test_the_command(tmp_path, command):
    scan, heart, labels = chest(position="FFS")
    known, _ = insert(scan, CORONARY, 350, diameter=7)
    insert(scan, (-11, 0, 18), 600)
    write_nifti(scan, tmp_path / "ct.nii.gz")
    folder = result_folder(tmp_path / "out", heart, labels, labels, frame=None)
    done = command("calcium", tmp_path / "ct.nii.gz", "--result", folder, "-o", folder)
    assert "estimate" in done.stdout, done.stderr
    saved = json.loads((folder / "calcium.json").read_text())
    assert (saved["format"], saved["estimate"], saved["scores"]["aorta"]["lesions"]) == (1, True, 1)
    assert saved["agatston"] == pytest.approx(known, rel=0.05)
    assert len((folder / "calcium.csv").read_text().splitlines()) == 3
    marked = read_image_file(folder / "calcium.nii.gz")
    assert marked.grid.matches(scan.grid)
    assert (marked.array == np.select([scan.array == 350, scan.array == 600], [1, 4])).all()


def test_a_contrast_scan_is_refused(phantom, phantom_file, tmp_path, refusal):
    folder = result_folder(tmp_path / "result", phantom.heart, phantom.labels, phantom.labels)
    message = refusal("calcium", phantom_file, "--result", folder, "-o", tmp_path / "out")
    assert "has contrast" in message


@pytest.mark.slow
def test_a_scan_is_segmented_first(tmp_path):
    phantom = make_phantom(contrast=False)
    wall = np.argwhere((phantom.heart.array > 0) & (phantom.labels.array == 5))
    x, y, z = phantom.scan.grid.to_patient(wall[len(wall) // 3])
    insert(phantom.scan, (x, y, z + 0.75), 600, diameter=6)
    (lesion,) = wholeheart.calcium(Scan(phantom.scan, tmp_path)).lesions
    assert lesion.position_mm == pytest.approx((x, y, z), abs=1)
