"""`wholeheart train`, on phantoms and on the real MRI hearts."""

import csv
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace
from itertools import islice, product
from pathlib import Path
from zlib import crc32

import numpy as np
import pytest
import torch
from dicom_maker import ct_slices, save

import wholeheart
from wholeheart import InputError
from wholeheart.analysis.metrics import dice
from wholeheart.cases.datasets import Case, Dataset, LabelledScan, read_dataset
from wholeheart.core.structures import BLOOD, LABELLED, Label
from wholeheart.core.volume import Grid, Volume
from wholeheart.core.walls import chambers_with_walls
from wholeheart.dicom.structure_files import read_structures
from wholeheart.io.image_files import read_image_file, write_nifti
from wholeheart.io.scan import Scan
from wholeheart.methods.inference.model import MAPPED, SHIPPED, Description
from wholeheart.methods.inference.runtime import load_network
from wholeheart.methods.matching.library import read_entries
from wholeheart.training import loop, schedules
from wholeheart.training.card import notes_on
from wholeheart.training.cases.drawing import case_picker, subject_of
from wholeheart.training.cases.preparation import Preparer, _fingerprint
from wholeheart.training.cases.scope import Scope
from wholeheart.training.fitting import describe
from wholeheart.training.residents import Store
from wholeheart.training.splits import holding_out, planning_split
from wholeheart.training.stages import STAGES
from wholeheart.training.start import read_network, unfold_norms
from wholeheart.training.subjects import Viewport
from wholeheart.training.validation import dice_before_and_after

CPU = torch.device("cpu")
SEVEN = frozenset(structure.name for structure in LABELLED)
FOUR = frozenset({"LV", "RV", "LA", "RA"})


def samplings(phantom, count):
    """The phantom at 3 mm, from other voxels each time."""
    for starts in islice(product((0, 1), repeat=3), count):
        box = tuple(slice(start, None, 2) for start in starts)
        yield phantom.scan.crop(box), phantom.labels.crop(box), phantom.heart.crop(box)


def dataset_of(phantom, *structures, walls=False):
    """A case for each set of names."""
    cases = []
    for names, (scan, labels, heart) in zip(structures, samplings(phantom, 8), strict=False):
        array = chambers_with_walls(labels.array, heart.array > 0) if walls else labels.array
        array = array * np.isin(array, [label for label in Label if label.name in names])
        loaded = LabelledScan(
            Scan(scan, Path("phantom")),
            labels.with_array(array),
            heart if "Heart" in names else None,
        )
        name = f"smith{len(cases)}"
        cases.append(Case(name, name, frozenset(names), lambda loaded=loaded: loaded))
    return Dataset(cases, "CT", walls, [], {}, [])


def folder_of(phantom, folder, count):
    folder.mkdir()
    for number, (scan, labels, _) in enumerate(samplings(phantom, count), start=1):
        write_nifti(scan, folder / f"smith{number}_image.nii.gz")
        write_nifti(labels, folder / f"smith{number}_label.nii.gz")
    return folder


def prepared(dataset, method, folder, **changes):
    model = replace(describe(method, "small", None, dataset.own), **changes)
    preparer = Preparer(model, Scope.of(dataset, method, None), Store(folder))
    return list(preparer.all(dataset.cases, str).values())


def tasks_of(dataset, method, folder, **changes):
    cases = prepared(dataset, method, folder, **changes)
    model = cases[0].model
    return {name: own.task(case_picker(cases, own), model) for name, own in STAGES[method].items()}


def record_of(folder):
    return json.loads((folder / "training.json").read_text())


def stop_at(words):
    def progress(stage):
        if re.search(words, stage):
            raise KeyboardInterrupt

    return progress


@pytest.fixture(scope="module")
def scan(phantom):
    return Scan(next(samplings(phantom, 1))[0], Path("phantom"))


@pytest.fixture(scope="module")
def before(scan, model):
    return wholeheart.segment(scan, model=model)


def test_labels_lie_on_the_image_whatever_the_scans_axes(phantom, tmp_path):
    dataset = dataset_of(phantom, SEVEN | {"Heart"})
    upright = dataset.cases[0].load()
    axes = np.eye(3)[:, [1, 0, 2]] * (1, -1, -1)
    turned = LabelledScan(
        Scan(upright.scan.volume.aligned(axes), Path()),
        upright.labels.aligned(axes),
        upright.heart.aligned(axes),
    )
    view, scenes = Viewport((48, 64, 64), np.full(3, 2.5), np.array([24, 32, 32])), []
    for case in (dataset.cases[0], replace(dataset.cases[0], load=lambda: turned)):
        task, rng = (
            tasks_of(replace(dataset, cases=[case]), "fused", tmp_path)["fine"],
            np.random.default_rng(0),
        )
        scenes.append(task.pick(rng).draw(view, rng, CPU))
    scene, labels = scenes[1], scenes[1].labels
    assert torch.equal(labels, scenes[0].labels)
    assert scene.hu[labels == Label.LV].median() > scene.hu[labels == Label.Myo].median() + 100
    blood = torch.isin(labels, torch.tensor(BLOOD))
    assert dice((scene.blood() > 0.5).numpy(), blood.numpy()) > 0.9
    inside = torch.nonzero(scene.masks["Heart"]).float()
    assert np.allclose(inside.mean(0), view.centre, atol=3)
    assert 450 < len(inside) * 2.5**3 / 1000 < 800


def test_a_case_without_a_whole_heart_is_framed_like_one_with(phantom, tmp_path):
    dataset = dataset_of(phantom, {"Heart"}, SEVEN, FOUR, {"LV"})
    cases = prepared(dataset, "fused", tmp_path)
    drawn, *others = (case.site for case in cases)
    assert all(0.85 < np.cbrt(other.volume_ml / drawn.volume_ml) < 1.15 for other in others)
    assert all(np.linalg.norm(other.centre - drawn.centre) < 15 for other in others[:2])
    pick, rng = case_picker(cases, STAGES["fused"]["coarse"]), np.random.default_rng(0)
    assert len({id(pick(rng)) for _ in range(99)}) == 3  # A left ventricle alone is off centre.


@pytest.mark.parametrize("method", STAGES)
def test_a_step_stays_on_its_device_and_reads_nothing_back(method, phantom, tmp_path, monkeypatch):
    # The meta device has no values to read, and like CUDA refuses to mix with the CPU's tensors.
    generator, meta = torch.Generator, torch.device("meta")
    tasks = tasks_of(dataset_of(phantom, SEVEN, {"Heart"}), method, tmp_path)
    monkeypatch.setattr(
        loop, "mixed_precision", lambda *_, **__: torch.autocast("cpu", enabled=False)
    )
    learners = [
        loop._Learner(task, schedules.QUICK, task.network().to(meta), meta)
        for task in tasks.values()
    ]
    monkeypatch.setattr(torch, "Generator", lambda _=CPU: generator())
    for learner in learners:
        learner.learn(np.random.default_rng(1), 1, 0.0)
        assert all(weight.grad.is_meta for weight in learner.weights)


@pytest.mark.parametrize(("method", "name"), [("fused", "fine"), ("cascade", "axial")])
def test_training_starts_from_the_shipped_predictions(method, name, phantom, tmp_path):
    task = tasks_of(dataset_of(phantom, SEVEN), method, tmp_path)[name]
    task = replace(task, model=describe(method, "small", SHIPPED / method))
    path = SHIPPED / method / f"{name}.onnx"
    network = read_network(task, path)
    unfold_norms(network, task)
    inputs = task.batch(np.random.default_rng(0), 0, CPU)[0][:1]
    expected = load_network(path, "cpu", "f32")(inputs.numpy())
    np.testing.assert_allclose(network(inputs).detach(), expected, atol=1e-3 * abs(expected).max())
    with pytest.raises(InputError, match="Leave --from out"):
        read_network(task, SHIPPED / "graph" / "pool.onnx")


def test_a_heart_only_data_set_keeps_the_other_structures(phantom, scan, before, tmp_path):
    dataset = dataset_of(phantom, {"Heart"})
    trained = wholeheart.train(dataset, tmp_path, start="shipped", steps=8)
    assert set(trained.record["data"]["kept"]) >= SEVEN
    assert trained.record["fit"][0] > 0.85
    after = wholeheart.segment(scan, model=tmp_path)
    assert all(dice(after.labels.array == n, before.labels.array == n) > 0.8 for n in range(1, 8))
    assert {path.suffix for path in tmp_path.glob("[!.]*")} == {".json", ".onnx", ".md", ".svg"}
    assert "kept, by training" in (tmp_path / "card.md").read_text()

    with pytest.raises(InputError, match="holds a model already"):
        wholeheart.train(dataset, tmp_path, steps=8)
    assert wholeheart.train(dataset, tmp_path, resume=True).record == record_of(tmp_path)


def test_as_published_the_cascade_learns_from_the_scans_own_slices(phantom, tmp_path):
    dataset, rng = dataset_of(phantom, FOUR | {"Heart"}), np.random.default_rng(0)
    (case,) = prepared(dataset, "cascade", tmp_path, as_published=True)
    stages, heart = STAGES["cascade"], dataset.cases[0].load().heart.array
    for name, stage in stages.items():
        task = stage.task(case_picker([case], stage), case.model)
        batch = task.batch(rng, 0, CPU)
        assert task.loss(task.network(), batch).isfinite()
        assert name == "slices" or batch[0].shape[-1] == 144

    # A classifier that always says yes scores by the share of all slices that hold heart.
    task = stages["slices"].task(None, case.model, tuning=[subject_of(case, "slices")])
    holding = heart.any((1, 2)).sum()
    score = task.tuning_score(lambda images: torch.ones(len(images), 1), CPU)
    assert score == pytest.approx(2 * holding / (holding + len(heart)), abs=0.01)


def test_as_published_3d_networks_get_payers_scale_and_variation(phantom, tmp_path):
    task = tasks_of(dataset_of(phantom, SEVEN), "segcnn", tmp_path, as_published=True)["region"]
    assert task.plain_unet(3, (4, 8), 1).view(torch.tensor([512.0, 4000])).tolist() == [0.25, 1]
    view, rng = Viewport((32, 32, 32), np.full(3, 5.0), np.full(3, 16)), np.random.default_rng(0)
    scenes = [task.pick(rng).draw(view, rng, CPU) for _ in range(12)]
    walls = [float(scene.hu[scene.labels == Label.Myo].median()) for scene in scenes]
    assert -450 < min(walls) < -100 and 300 < max(walls) < 650  # 100 HU, shifted by up to 410.
    assert task.loss(task.network(), task.batch(rng, 0, CPU)).isfinite()


def pump_of(phantom):
    """A data set that labels only an own structure, which overlaps LV and Myo; and its mask."""
    dataset, labels = dataset_of(phantom, set()), next(samplings(phantom, 1))[1]
    pump = labels.with_array(np.isin(labels.array, (Label.LV, Label.Myo)))
    loaded = replace(dataset.cases[0].load(), own={"Pump": pump})
    case = Case("a", "a", frozenset({"Pump"}), lambda: loaded)
    return replace(dataset, cases=[case], own=("Pump",)), pump


def test_an_own_structure_gets_a_channel_and_comes_out_of_segment(phantom, scan, tmp_path):
    dataset, pump = pump_of(phantom)
    with pytest.raises(InputError, match="Add --from shipped"):
        wholeheart.train(dataset, tmp_path, steps=2)
    wholeheart.train(dataset, tmp_path, start="shipped", steps=2, check_fit=False)
    assert "| Pump | 1 |" in (tmp_path / "card.md").read_text()
    model = wholeheart.Model.load(tmp_path)
    shipped = Description.read(SHIPPED / "fused")
    assert model.description.masks == [*shipped.masks, "Pump"]
    assert (model.description.hints, model.description.contoured) == (shipped.hints, ["Pump"])

    def taught(inputs):
        logits = model.networks["fine"](inputs).copy()
        assert logits[:, -1].max() < 0  # Two steps have taught it nothing.
        logits[:, -1] = np.where(np.isin(logits[:, :11].argmax(1), (Label.LV, Label.Myo)), 9, -9)
        return logits

    result = wholeheart.segment(
        scan, model=replace(model, networks=model.networks | {"fine": taught})
    )
    loaded = wholeheart.Result.load(result.save(tmp_path / "out"))
    assert dice(loaded.extras["Pump"].mask.padded_to(pump.grid).array, pump.array) > 0.9
    assert loaded.structures["LV"].found


@pytest.mark.slow
def test_an_own_structure_is_learnt(phantom, scan, before, tmp_path):
    dataset, pump = pump_of(phantom)
    trained = wholeheart.train(dataset, tmp_path, start="shipped", steps=130)
    result = wholeheart.segment(scan, model=tmp_path)
    assert dice(result.extras["Pump"].mask.padded_to(pump.grid).array, pump.array) > 0.7
    assert trained.record["fit"][0] > 0.7
    assert dice(result.labels.array == Label.LV, before.labels.array == Label.LV) > 0.8


def test_channels_go_by_their_names(scan, model, before):
    def swapped(inputs):
        return model.networks["fine"](inputs)[
            :, [0, 2, 1, *range(3, model.description.channel_count)]
        ]

    told = replace(model.description, classes=["RV", "LV", *model.description.classes[2:]])
    networks = model.networks | {"fine": swapped}
    result = wholeheart.segment(scan, model=wholeheart.Model(told, networks))
    assert np.mean(result.labels.array == before.labels.array) > 0.9999
    with pytest.raises(InputError, match="has 15 channels"):
        wholeheart.segment(scan, model=wholeheart.Model(replace(told, classes=["LV"]), networks))


@pytest.mark.parametrize("method", ["fused", "graph", "cascade"])
def test_models_of_formats_1_and_2_open_whole(method, tmp_path):
    shipped = Description.read(SHIPPED / method)
    before_hints = {n: [*filter(MAPPED.count, getattr(shipped, n))] for n in ("labels", "masks")}
    shipped = replace(shipped, **before_hints)
    kept = ("method", "modality", "labels", "chambers_include_walls", "networks", "size")
    fields = {name: getattr(shipped, name) for name in (*kept, "angiogram_voxel_mm")}
    (tmp_path / "model.json").write_text(json.dumps(fields | {"format": 1}))
    assert Description.read(tmp_path) == shipped
    (tmp_path / "model.json").write_text(json.dumps(fields | {"format": 2, "cases": 3}))
    trained = replace(shipped, card="card.md", chambers_leave_heart=True, enlarges_slices=False)
    assert Description.read(tmp_path) == trained


def test_training_from_a_model_says_what_that_did_to_held_out_scores(phantom, tmp_path):
    dataset = dataset_of(phantom, *[SEVEN | {"Heart"}] * 3)
    trained = wholeheart.train(dataset, tmp_path, start="shipped", steps=2)
    validation = trained.record["validation"]
    assert (trained.record["data"]["trained_on"], validation["before"]["cases"]) == (2, 1)
    before, after = dice_before_and_after(validation)["Heart"]
    assert before > 0.9 and before != after
    assert f"| Heart | 1 | {before:.3f} | {after:.3f} |" in (tmp_path / "card.md").read_text()
    assert not (tmp_path / "validation").exists()  # It would hold a patient's maps.

    validation["summary"]["structures"]["Heart"]["dice"]["mean"] = 0.5
    model = Description.read(tmp_path)
    fell = f"On held-out cases, Heart's Dice fell from {before:.3f} to 0.500."
    assert fell in notes_on(dataset, model, model, [], validation)


def test_what_is_kept_depends_on_modality_and_walls(phantom):
    shipped = Description.read(SHIPPED / "fused")
    walled = Scope.of(dataset_of(phantom, {"LV"}, walls=True), "fused", shipped)
    assert (walled.walled, walled.kept) == (True, {"Ao", "PA", "Heart", *shipped.hints})
    pools = dataset_of(phantom, SEVEN)
    assert Scope.of(pools, "fused", shipped).kept == {"SVC", "IVC", "PV", "Heart", *shipped.hints}
    assert not Scope.of(replace(pools, modality="MR"), "fused", shipped).kept
    with pytest.raises(InputError, match="blood pools"):
        Scope.of(dataset_of(phantom, FOUR, walls=True), "graph", None)
    with pytest.raises(InputError, match="nothing that the cascade"):
        Scope.of(dataset_of(phantom, {"Ao"}), "cascade", None)


def test_a_model_claims_only_what_it_learnt(scan, model, tmp_path):
    told = replace(model.description, labels=["LV", "LA"], chambers_include_walls=True)
    dicom = save(ct_slices(scan.volume), tmp_path / "ct")
    result = wholeheart.segment(dicom, model=replace(model, description=told))
    out = result.save(tmp_path / "out")
    summary = json.loads((out / "result.json").read_text())
    found = [name for name, size in summary["structures"].items() if size["found"]]
    assert found == ["LV", "LA", "Valve_Mitral"]  # The valve lies between those two.
    assert summary["structures"]["Heart"]["learnt"] is False
    assert summary["structures"]["LV"]["includes_wall"]
    assert "anatomy" not in summary
    assert not any("was found" in sentence for sentence in summary["review"])
    assert not read_image_file(out / "heart.nii.gz").array.any()
    assert np.array_equal(result.chambers.array, result.labels.array)  # No second wall is added.
    drawn = set(read_structures(out / "rtstruct.dcm").outlines)
    assert drawn == {"Ventricle_L", "Atrium_L", "Valve_Mitral"}
    with pytest.raises(InputError, match="is for MR, and the scan is CT"):
        wholeheart.segment(scan, model=replace(model, description=replace(told, modality="MR")))


def test_a_stopped_run_resumes_to_the_same_model(phantom, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(loop, "_CHECKPOINT_SHARE", np.inf)
    dataset, cut = dataset_of(phantom, SEVEN, FOUR), tmp_path / "cut"
    options = {"steps": 4, "seed": 7, "check_fit": False}
    wholeheart.train(dataset, tmp_path / "straight", **options)
    with pytest.raises(KeyboardInterrupt):
        wholeheart.train(dataset, cut, progress=stop_at("fine.*step 2"), **options)

    with pytest.raises(InputError, match="not fully trained"):
        wholeheart.Model.load(cut)
    with pytest.raises(InputError, match="unfinished run"):
        wholeheart.train(dataset, cut, **options)
    with pytest.raises(InputError, match="began with --seed 7"):
        wholeheart.train(dataset, cut, seed=8, resume=True)
    with pytest.raises(InputError, match="labels or the way"):
        wholeheart.train(dataset_of(phantom, SEVEN, SEVEN), cut, resume=True)

    plan = json.loads((cut / "unfinished" / "plan.json").read_text())
    del plan["options"]["own"], plan["options"]["hold_out"]
    plan["format"] = 1  # As release 0.2.0 wrote it.
    (cut / "unfinished" / "plan.json").write_text(json.dumps(plan))
    stages = []
    wholeheart.train(dataset, cut, resume=True, check_fit=False, progress=stages.append)
    assert sum("Training" in stage for stage in stages) == 1
    for name in ("coarse.onnx", "fine.onnx"):
        assert (cut / name).read_bytes() == (tmp_path / "straight" / name).read_bytes()
    assert not (cut / "unfinished").exists()


def test_checkpoints_and_fingerprints_are_those_of_release_0_2_0():
    """The numbers came from that release, whose unfinished runs must resume."""
    layouts = {
        "fused": 3919421577,
        "graph": 4275315941,
        "cascade": 2867340274,
        "segcnn": 1099945235,
    }
    for method, layout in layouts.items():
        model = describe(method, "small", None)
        states = [own.task(None, model).network().state_dict() for own in STAGES[method].values()]
        shapes = [[(name, *part.shape) for name, part in state.items()] for state in states]
        assert crc32(repr(shapes).encode()) == layout
    scan = Volume(np.arange(8, dtype=np.int16).reshape(2, 2, 2), Grid.upright((2, 2, 2), 1.0))
    case = LabelledScan(Scan(scan, Path()), scan.with_array(scan.array.astype(np.uint8)))
    assert _fingerprint(case, frozenset({"LV", "RV"})).startswith("94c694f18452161b")


def test_every_unusable_case_is_listed_before_anything_is_written(phantom, tmp_path):
    dataset = dataset_of(phantom, SEVEN, {"PV"}, SEVEN)
    loaded = dataset.cases[2].load()
    huge = Grid.upright(loaded.labels.grid.shape, 30.0)
    wrong = LabelledScan(
        Scan(Volume(loaded.scan.volume.array, huge), Path()), Volume(loaded.labels.array, huge)
    )
    dataset.cases[2] = replace(dataset.cases[2], load=lambda: wrong)
    with pytest.raises(InputError, match=r"smith1: Its labels are empty.*\n- smith2: .*voxel size"):
        wholeheart.train(dataset, tmp_path / "model", steps=2)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"minutes": 0}, "above 0"),
        ({"minutes": float("nan")}, "above 0"),
        ({"minutes": 1, "steps": 5}, "budget once"),
        ({"hold_out": 2}, "must leave one"),
        ({"hold_out": 1, "folds": 2}, "without --folds"),
        ({"folds": 1}, "2 or more"),
        ({"folds": 3}, "2 patients"),
        ({"table": "a.csv", "folds": 2}, "both --table"),
        ({"size": "paper"}, "one size"),
        ({"method": "segcnn", "start": "shipped"}, "No model is shipped"),
        ({"method": "graph", "start": SHIPPED / "fused"}, "has the method fused"),
        ({"experiment": "planning", "folds": 4}, "takes no --folds"),
    ],
)
def test_bad_options_are_refused(options, words, phantom, tmp_path):
    with pytest.raises(InputError, match=words):
        wholeheart.train(dataset_of(phantom, SEVEN, SEVEN), tmp_path / "model", **options)
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_and_a_newer_model_are_refused(tmp_path, monkeypatch):
    (tmp_path / "model.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="Upgrade"):
        wholeheart.train(tmp_path, tmp_path / "model", start=tmp_path)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"pip install '.\[train\]'"):
        wholeheart.train(tmp_path, tmp_path / "model")


def test_no_patient_is_held_out_who_alone_labels_a_structure():
    cases = [
        Case(f"c{n}", f"p{n // 2}", FOUR | ({"LAD"} if n == 0 else set()), list) for n in range(8)
    ]
    for seed in range(8):
        split = holding_out(cases, 2, seed)
        assert len(split.test) == 4 and cases[0] in split.training
        assert not {case.patient for case in split.test} & {c.patient for c in split.training}


def test_the_planning_split_is_the_papers():
    cases = [Case(f"c{n}", f"c{n}", FOUR, list) for n in range(50)]
    groups = {case.name: "3" if n < 29 else "5" for n, case in enumerate(cases)}
    split = planning_split(cases, groups, 0)
    assert (len(split.training), len(split.tuning), len(split.test)) == (41, 3, 6)
    assert len({*split.training, *split.tuning, *split.test}) == 50
    assert sorted(groups[case.name] for case in split.test) == [*"333355"]


@pytest.mark.slow
def test_cross_validation_scores_each_case_once(phantom, command, tmp_path):
    cases, table, out = (
        folder_of(phantom, tmp_path / "cases", 4),
        tmp_path / "t.csv",
        tmp_path / "m",
    )
    table.write_text("case;Type\nsmith1;simple\nsmith2;complex\nsmith3;Simple\nsmith4;complex\n")
    options = "--from", "shipped", "--steps", 9, "--folds", 2, "--table", table, "--group", "type"
    done = command("train", cases, "-o", out, *options)
    assert done.returncode == 0, done.stderr
    rows = list(csv.DictReader((out / "validation" / "cases.csv").open()))
    assert len({(row["fold"], row["group"]) for row in rows}) == len(rows) == 4
    record = record_of(out)
    assert record["validation"]["summary"]["mean_dice"]["min"] > 0.6
    assert sum(n["steps"] for run in record["fold_networks"] for n in run.values()) == 6
    card = (out / "card.md").read_text()
    assert "HVSMR" in card and "| complex | 2 |" in card
    assert "smith" not in card + json.dumps(record)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["fused", "cascade"])
def test_chambers_with_walls_are_learnt_as_drawn(method, phantom, scan, tmp_path):
    dataset = dataset_of(phantom, FOUR | {"Heart"}, {"LV", "Heart"}, walls=True)
    wholeheart.train(dataset, tmp_path, method=method, start="shipped", steps=120)
    result, drawn = wholeheart.segment(scan, model=tmp_path), dataset.cases[0].load().labels.array
    assert all(dice(result.chambers.array == n, drawn == n) > 0.8 for n in range(1, 5))
    assert result.structures["LV"].includes_wall and not result.structures["Myo"].found


@pytest.mark.slow
def test_the_congenital_experiment_keeps_test_hearts_out_of_the_library(phantom, command, tmp_path):
    cases, out = folder_of(phantom, tmp_path / "cases", 4), tmp_path / "out"
    options = "--experiment", "congenital", "--size", "small", "--folds", 2, "--steps", 12
    done = command("train", cases, "-o", out, *options)
    assert done.returncode == 0, done.stderr
    assert "Seg-CNN" in done.stdout
    assert json.loads((out / "comparison.json").read_text())["comparison"]["mean_dice"]["n"] == 4
    first, second, final = (
        {entry.name for entry in read_entries(out / "graph" / folder / "graphs.json")}
        for folder in ("validation/fold-1", "validation/fold-2", ".")
    )
    assert len(first) == len(second) == 2 and first | second == final and len(final) == 4


@pytest.mark.slow
def test_the_planning_experiment_reports_its_figures(phantom, tmp_path):
    dataset = dataset_of(phantom, *[FOUR | {"Heart"}] * 4, walls=True)
    record = wholeheart.train(
        dataset, tmp_path, experiment="planning", start="shipped", steps=12
    ).record
    assert (record["data"]["trained_on"], record["validation"]["summary"]["cases"]) == (2, 1)
    heart = record["validation"]["summary"]["structures"]["Heart"]
    assert heart["dice"]["median"] > 0.8 and heart["slice_kappa"]["median"] > 0.8


def wait_for(path, process):
    while not path.exists():
        assert process.poll() is None
        time.sleep(0.05)


@pytest.mark.slow
def test_a_kill_ctrl_c_and_a_full_disk_lose_nothing(phantom, command, tmp_path):
    import resource

    cases, out = folder_of(phantom, tmp_path / "cases", 2), tmp_path / "cut"
    assert command("train", cases, "-o", tmp_path / "straight", "--steps", 48).returncode == 0
    train = [
        sys.executable,
        "-m",
        "wholeheart",
        "train",
        cases,
        "-o",
        out,
        "--resume",
        "--steps",
        "48",
    ]
    with subprocess.Popen(train, stderr=subprocess.PIPE, text=True) as process:
        wait_for(out / "unfinished" / "final" / "coarse.pt", process)
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1].count("\n"), process.returncode) == (1, 130)

    def limit():  # Room for the prepared cases, and not for the fine network's checkpoint.
        resource.setrlimit(resource.RLIMIT_FSIZE, (6 << 20, 6 << 20))

    full = subprocess.run(train, capture_output=True, text=True, preexec_fn=limit, check=False)
    assert full.returncode == 2 and "--resume" in full.stderr and full.stderr.count("\n") == 1
    with subprocess.Popen(train) as process:
        wait_for(out / "unfinished" / "final" / "fine.pt", process)
        process.kill()
    assert command("train", cases, "-o", out, "--resume").returncode == 0
    assert (out / "fine.onnx").read_bytes() == (tmp_path / "straight" / "fine.onnx").read_bytes()


@pytest.mark.slow
def test_two_processes_train_one_model(phantom, command, tmp_path):
    cases = folder_of(phantom, tmp_path / "cases", 2)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    accelerate = shutil.which("accelerate", path=Path(sys.executable).parent)
    launch = f"launch --multi_gpu --num_processes 2 --main_process_port {port} -m wholeheart train"
    options = cases, "--steps", "8", "--device", "cpu", "-o"
    done = subprocess.run(
        [accelerate, *launch.split(), *options, tmp_path / "two"],
        capture_output=True,
        text=True,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("The model is") == 1
    assert command("train", *options, tmp_path / "one").returncode == 0
    two, one = record_of(tmp_path / "two"), record_of(tmp_path / "one")
    assert (two["processes"], one["processes"]) == (2, 1)
    # The first process draws what a lone one does, so only the other's patches can change this.
    assert two["networks"]["fine"]["loss"] != one["networks"]["fine"]["loss"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "steps"), [("fused", 120), ("graph", 100), ("cascade", 200), ("segcnn", 72)]
)
def test_each_method_learns_real_mri_from_scratch(method, steps, data, command, tmp_path):
    folder, model = data / "hearts" / "mri", tmp_path / "model"
    dataset = read_dataset(folder)
    dataset = replace(dataset, cases=[case for case in dataset.cases if "Ao" in case.structures])
    assert max(wholeheart.train(dataset, model, method=method, steps=steps).record["fit"]) > 0.3
    image = folder / "imagesTr" / f"{dataset.cases[0].name}_0000.nii.gz"
    done = command("segment", image, "--model", model, "-o", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    summary = json.loads((tmp_path / "out" / "result.json").read_text())
    assert summary["method"] == method
    assert summary["structures"]["LV"]["found"] and not summary["structures"]["Myo"]["found"]
