"""A finished evaluation, and the files that it is saved as."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wholeheart.analysis.evaluation.cases import CaseScores
from wholeheart.analysis.evaluation.plots import BOX_PLOTS, bland_altman_plot, box_plot
from wholeheart.analysis.evaluation.scores import StructureScore
from wholeheart.analysis.evaluation.statistics import compare, summary_of
from wholeheart.core.errors import InputError
from wholeheart.core.notes import Note, Noted
from wholeheart.io.output import check_output_folder, output_folder, write_json
from wholeheart.io.spreadsheets import write_csv

FORMAT = 1
_PLOTS = {metric: f"-{metric.removesuffix('_mm').replace('_', '-')}.svg" for metric in BOX_PLOTS}
_TABLE, _VOLUMES, _WORST = ".csv", "-volumes.svg", "-worst.png"


@dataclass(frozen=True)
class Evaluation(Noted):
    """`against` has the second method's cases, if any, and `groups` each case's group."""

    cases: dict[str, CaseScores]
    against: dict[str, CaseScores]
    groups: dict[str, str]
    is_single: bool
    tolerance_mm: float
    worst_png: bytes | None
    notes: list[Note]
    inputs: list[Path]

    @property
    def structures(self) -> dict[str, StructureScore]:
        """The scores, if there is one case."""
        if len(self.cases) > 1:
            raise AttributeError("There are several cases. Use `cases` or `summary`.")
        return next(iter(self.cases.values())).structures

    @property
    def summary(self) -> dict[str, Any]:
        return summary_of(self.cases.values())

    def to_dict(self) -> dict[str, Any]:
        """The contents of the JSON file."""
        found = self._method(self.cases)
        if self.against:
            found["against"] = self._method(self.against)
        if self.against and not self.is_single:
            found["comparison"] = compare(self.cases, self.against)
            if groups := self._grouped(self.cases):
                found["comparison"]["groups"] = {
                    group: compare(cases, self.against) for group, cases in groups.items()
                }
        settings = {"format": FORMAT, "tolerance_mm": self.tolerance_mm}
        return settings | found | self.notes_to_dict()

    def save(self, path: str | Path, *, overwrite: bool = False) -> Path:
        """Write NAME.json, and beside it NAME.csv, the plots and the picture; all or none."""
        path = Path(path)
        check_destination(path, self.inputs, overwrite=overwrite)
        owns = [path.name, *_beside(path)]
        with output_folder(
            path.parent, self.inputs, overwrite=overwrite, owns=owns, verb="evaluate"
        ) as out:
            write_json(self.to_dict(), out / path.name)
            write_csv(self._rows(), out / f"{path.stem}{_TABLE}")
            for ending, svg in self.plots().items():
                (out / f"{path.stem}{ending}").write_text(svg, encoding="utf-8")
            if self.worst_png:
                (out / f"{path.stem}{_WORST}").write_bytes(self.worst_png)
        return path

    def plots(self) -> dict[str, str]:
        """SVG text by the ending of its file's name. A single case has none."""
        if self.is_single:
            return {}
        series = {}
        for method, cases in self._methods.items():
            for group, members in (self._grouped(cases) or {"all cases": cases}).items():
                label = f"{group}, {method}" if self.against else group
                series[f"{label} (n = {len(members)})"] = members.values()
        scores = [score for case in self.cases.values() for score in case.structures.values()]
        if all(score.hd95_mm is None for score in scores):
            return {_PLOTS["dice"]: box_plot(series, "dice")}
        boxes = {ending: box_plot(series, metric) for metric, ending in _PLOTS.items()}
        return boxes | {_VOLUMES: bland_altman_plot(self.cases.values())}

    @property
    def _methods(self) -> dict[str, dict[str, CaseScores]]:
        return {"predicted": self.cases} | ({"against": self.against} if self.against else {})

    def _method(self, cases: dict[str, CaseScores]) -> dict[str, Any]:
        if self.is_single:
            return next(iter(cases.values())).to_dict()
        each = {n: own.to_dict() | {"group": self.groups.get(n)} for n, own in cases.items()}
        found = {"cases": each, "summary": summary_of(cases.values())}
        if groups := self._grouped(cases):
            found["groups"] = {group: summary_of(part.values()) for group, part in groups.items()}
        return found

    def _grouped(self, cases: dict[str, CaseScores]) -> dict[str, dict[str, CaseScores]]:
        grouped: dict[str, dict[str, CaseScores]] = {}
        for name, group in self.groups.items():
            grouped.setdefault(group, {})[name] = cases[name]
        return dict(sorted(grouped.items()))

    def _rows(self) -> Iterator[list[Any]]:
        yield ["method", "case", "group", "structure", *StructureScore._fields]
        for method, cases in self._methods.items():
            for name, case in cases.items():
                for structure, score in case.structures.items():
                    yield [method, name, self.groups.get(name), structure, *score]


def check_destination(path: Path, inputs: Iterable[Path] = (), *, overwrite: bool = False) -> None:
    """Refuse what `Evaluation.save` would, so that it can be done before the work."""
    if path.suffix.lower() != ".json":
        raise InputError(f"The results are JSON, so give a name like scores.json, not {path}.")
    check_output_folder(
        path.parent, [path.name, *_beside(path)], inputs, overwrite=overwrite, verb="evaluate"
    )


def _beside(path: Path) -> list[str]:
    return [path.stem + ending for ending in (_TABLE, *_PLOTS.values(), _VOLUMES, _WORST)]
