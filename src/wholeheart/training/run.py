"""One training run, from a data set to a finished model folder."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from importlib import metadata
from math import inf
from pathlib import Path
from typing import Any

from wholeheart.cases.datasets import Case, Dataset, read_case_groups
from wholeheart.core.errors import InputError
from wholeheart.io.output import file_digest
from wholeheart.methods.inference.framing import heart_scale
from wholeheart.methods.inference.model import CARD, MAPPED, Description, Model, model_file
from wholeheart.methods.matching.library import LibraryGraph
from wholeheart.training import card, team
from wholeheart.training.cases.drawing import case_picker, subject_of
from wholeheart.training.cases.preparation import Preparer
from wholeheart.training.cases.scope import Scope
from wholeheart.training.fitting import Fitter, Supply, describe
from wholeheart.training.loop import Budget
from wholeheart.training.options import DEFAULT_MINUTES, SETTINGS, Options
from wholeheart.training.residents import Store
from wholeheart.training.run_folder import CURVES, FORMAT, LIBRARY, RECORD, VALIDATION, RunFolder
from wholeheart.training.splits import (
    Split,
    cross_validation,
    holding_out,
    planning_split,
    usual_hold_out,
)
from wholeheart.training.tasks import ON_CPU, ON_GPU
from wholeheart.training.validation import Validation, mean_dice

_CHANGES = {
    "data": "The scans, their labels or the way that they are read have changed",
    "splits": "The table or the patients have changed, and with them the folds",
    "start": "The starting model has changed",
    "device": "The kind of device has changed",
    "processes": "The number of processes has changed",
}
_CHECKED_CASES = 3
_START_IN_WORDS = {"shipped": "the shipped weights"}


class Run:
    """Making one reads and checks everything, and writes nothing."""

    def __init__(
        self,
        dataset: Dataset,
        folder: RunFolder,
        options: Options,
        device: str,
        progress: Callable[[str], object],
        plan: dict[str, Any] | None,
    ) -> None:
        self.dataset, self.folder, self.options = dataset, folder, options
        self.device, self.progress, self.plan = device, progress, plan
        method, size, seed = str(options.method), str(options.size), options.seed or 0
        self.start = options.start_folder
        self.begun = Description.read(self.start) if self.start else None
        self.scope = Scope.of(dataset, method, self.begun)
        cases, self.groups = dataset.cases, {}
        if options.table and options.group:
            self.groups = read_case_groups(cases, options.table, options.group, options.case_column)
        comparable = self.begun is not None and self.begun.modality == self.scope.modality
        is_old = plan is not None and plan["format"] == 1
        self.splits = cross_validation(cases, options.folds, self.groups, seed)
        if not (options.folds or options.experiment or is_old):
            usual = usual_hold_out(cases) if comparable else 0
            patients = usual if options.hold_out is None else options.hold_out
            self.splits = [holding_out(cases, patients, seed)]

        self.model = replace(
            describe(method, size, self.start, sorted(self.scope.learnt - {*MAPPED})),
            modality=self.scope.modality,
            chambers_include_walls=self.scope.walled,
            library=LIBRARY if method == "graph" else None,
            card=CARD,
            chambers_leave_heart=True,
            enlarges_slices=False,
            kept_hints=sorted(self.scope.kept & {*self.begun.hints}) if self.begun else [],
        )
        if is_old:
            self.model = replace(self.model, as_published=False)
        teacher = Model.load(self.start, "cpu") if self.start and self.scope.kept else None
        preparer = Preparer(self.model, self.scope, Store(folder.path), teacher)
        self.prepared = preparer.all(cases, progress)
        if options.experiment == "planning":  # The paper tests on both thick and thin slices.
            slices = {
                n: f"{case.framing.slice_gap * heart_scale(case.site.volume_ml):.0f}"
                for n, case in self.prepared.items()
            }
            self.splits = [planning_split(cases, self.groups or slices, seed)]
        place = team.join(device)
        capacity = ON_CPU if place.type == "cpu" else ON_GPU
        self.fitter = Fitter(self._budget(), seed, place, capacity, self.start)
        self.fitter.check(self.model, self._supply(cases))
        if self.model.library and not all(self._graphs(split) for split in self.splits):
            raise InputError(
                "No training case labels all four chambers and both arteries clearly enough to "
                "give a vessel graph. Use --method fused."
            )
        results, before = folder.work / "results" / VALIDATION, self.start if comparable else None
        self.validation = Validation(results, cases, self.scope.learnt, None if is_old else before)

    def begin(self) -> None:
        """Start afresh, or check that nothing has changed since `plan` was made."""
        facts, plan = self._facts(), self.plan
        if plan is None:
            team.by_leader(lambda: self.folder.begin(asdict(self.options), facts))
            return
        for name, change in _CHANGES.items():
            if plan["facts"][name] != facts[name]:
                raise InputError(
                    f"{change} since the run in {self.folder.path} began. Put that back to "
                    "resume, or start again with --overwrite."
                )

    def finish(self, *, check_fit: bool) -> dict[str, Any]:
        """Train and test each split's model, and publish the last. Give `training.json`."""
        histories = [self._fit(split) for split in self.splits]
        return team.by_leader(lambda: self._publish(histories, check_fit))

    def _fit(self, split: Split) -> dict[str, Any]:
        labelled = {name for case in split.training for name in self.prepared[case.name].labelled}
        names = dict.fromkeys([*MAPPED, *self.model.masks])
        say, folder = partial(self._say, split), self._model(split)
        history = self.fitter.fit(
            replace(self.model, labels=[name for name in names if name in labelled]),
            self._supply(split.training),
            self.folder.work / split.name,
            folder,
            say,
            [subject_of(self.prepared[case.name], "slices") for case in split.tuning],
            self._graphs(split),
        )
        team.by_leader(partial(self.validation.predict, folder, split.test, self.device, say))
        return history

    def _publish(self, histories: list[dict[str, Any]], check_fit: bool) -> dict[str, Any]:
        self.progress("Scoring the model")
        final = self.splits[-1]
        description, validation = Description.read(self._model(final)), self._validate()
        fit = []
        if validation is None and check_fit:
            model = Model.load(self._model(final), "cpu")
            fit = [mean_dice(c, model, self.scope.learnt) for c in final.training[:_CHECKED_CASES]]
        record = {
            "format": FORMAT,
            "version": metadata.version("wholeheart"),
            "settings": {name: getattr(self.options, name) for name in SETTINGS},
            "start": self.start and _START_IN_WORDS.get(str(self.options.start), "another model"),
            "device": self.fitter.device.type,
            "processes": team.size(),
            "data": self._data(description),
            "notes": card.notes_on(self.dataset, self.begun, description, fit, validation),
            "networks": histories[-1],
            "fold_networks": histories[:-1],
            "fit": fit,
            "validation": validation,
        }
        texts = {
            RECORD: json.dumps(record) + "\n",
            CARD: card.render_card(record),
            CURVES: card.render_curves(record),
        }
        parts = [self._model(final)]
        if self.options.folds or self.options.experiment:  # Otherwise no patient's maps are kept.
            parts.append(self.validation.folder.parent)
        self.folder.publish(parts, texts, self.dataset.inputs)
        return record

    def _validate(self) -> dict[str, Any] | None:
        folds = {case.name: split.name for split in self.splits for case in split.test}
        if not folds:
            return None
        self.validation.list_cases(folds, self.groups)
        return self.validation.summarise(grouped=bool(self.groups))

    def _data(self, description: Description) -> dict[str, Any]:
        cases, training = self.dataset.cases, self.splits[-1].training
        counts = Counter(name for case in training for name in case.structures & self.scope.learnt)
        return {
            "modality": self.scope.modality,
            "cases": len(cases),
            "patients": len({case.patient for case in cases}),
            "trained_on": len(training),
            "chambers_include_walls": self.scope.walled,
            "structures": {name: counts[name] for name in (*MAPPED, *self.dataset.own)},
            "kept": [name for name in description.labels if name in self.scope.kept],
            "mapping": self.dataset.mapping,
            "fingerprint": self._facts()["data"],
        }

    def _budget(self) -> Budget | None:
        """For each model of the run."""
        options, models = self.options, len(self.splits)
        if options.steps:
            return Budget(steps=max(options.steps // models, 1))
        if options.minutes:
            return Budget(inf, 60 * options.minutes / models)
        return None if options.size == "paper" else Budget(inf, 60 * DEFAULT_MINUTES)

    def _facts(self) -> dict[str, Any]:
        parts = [[[c.name for c in part] for part in (s.test, s.tuning)] for s in self.splits]
        start = []
        if self.start and self.begun:
            files = [f"{name}.onnx" for name in self.begun.networks]
            start = [file_digest(model_file(self.start, name)) for name in files]
        data = [case.fingerprint for case in self.prepared.values()]
        return {
            "data": _digest(repr([data, self.scope.modality, self.scope.walled]).encode()),
            "splits": _digest(repr(parts).encode()),
            "start": start,
            "device": self.fitter.device.type,
            "processes": team.size(),
        }

    def _supply(self, cases: list[Case]) -> Supply:
        return partial(case_picker, [self.prepared[case.name] for case in cases])

    def _graphs(self, split: Split) -> list[LibraryGraph]:
        return [graph for case in split.training if (graph := self.prepared[case.name].graph)]

    def _model(self, split: Split) -> Path:
        """A fold's model is published with its scores."""
        if split is self.splits[-1]:
            return self.folder.work / "model"
        return self.validation.folder / split.name

    def _say(self, split: Split, stage: str) -> None:
        count, place = len(self.splits), self.splits.index(split) + 1
        self.progress(f"Model {place} of {count}. {stage}" if count > 1 else stage)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
