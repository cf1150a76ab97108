"""Summaries of many cases, and paired tests between two methods."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from wholeheart.analysis.evaluation.cases import CONNECTIONS, CaseScores
from wholeheart.analysis.evaluation.scores import METRICS
from wholeheart.core.structures import TABLE

_QUANTILES = {"min": 0, "q1": 25, "median": 50, "q3": 75, "max": 100}
_DECIMALS = 9  # Differences that are equal but for rounding must tie.


def scored_structures(cases: Collection[CaseScores]) -> list[str]:
    """Ours in the table's order, and then the others."""
    found = dict.fromkeys(name for case in cases for name in case.structures)
    return list(dict.fromkeys([*(own.name for own in TABLE.values() if own.name in found), *found]))


def values_of(cases: Iterable[CaseScores], structure: str, metric: str) -> list[Any]:
    """One value for each case; `None` where it has none."""
    return [getattr(case.structures.get(structure), metric, None) for case in cases]


def summary_of(cases: Collection[CaseScores]) -> dict[str, Any]:
    structures = {}
    for name in scored_structures(cases):
        statuses = values_of(cases, name, "status")
        structures[name] = {
            **{metric: distribution(values_of(cases, name, metric)) for metric in METRICS},
            "volume_difference_ml": limits_of_agreement(volume_pairs(cases, name)),
            "missed": statuses.count("missed"),
            "invented": statuses.count("invented"),
        }
    return {
        "cases": len(cases),
        "missed_cases": sum(case.missed for case in cases),
        "mean_dice": distribution([case.mean_dice for case in cases]),
        "structures": structures,
        "connections": _agreement(cases),
    }


def distribution(values: Sequence[float | None]) -> dict[str, Any]:
    """The count, mean, sample standard deviation and quartiles of the values that exist.

    >>> found = distribution([1.0, None, 2.0, 3.0])
    >>> found["n"], found["median"], found["sd"]
    (3, 2.0, 1.0)
    """
    known = [value for value in values if value is not None]
    return {
        "n": len(known),
        "mean": float(np.mean(known)) if known else None,
        "sd": float(np.std(known, ddof=1)) if len(known) > 1 else None,
        **{k: float(np.percentile(known, q)) if known else None for k, q in _QUANTILES.items()},
    }


def volume_pairs(cases: Collection[CaseScores], structure: str) -> np.ndarray:
    """Rows of predicted and reference millilitres."""
    return _pairs(*(values_of(cases, structure, key) for key in ("predicted_ml", "reference_ml")))


def limits_of_agreement(pairs: np.ndarray) -> dict[str, Any]:
    """Bland and Altman's bias, and the limits that hold 95% of normal differences."""
    spread = distribution((pairs[:, 0] - pairs[:, 1]).tolist())
    bias, sd = spread["mean"], spread["sd"]
    lower, upper = (None, None) if sd is None else (bias - 1.96 * sd, bias + 1.96 * sd)
    return {"n": spread["n"], "bias": bias, "lower": lower, "upper": upper}


def compare(first: Mapping[str, CaseScores], second: Mapping[str, CaseScores]) -> dict[str, Any]:
    """Paired tests over the cases in `first`."""
    sides = list(first.values()), [second[name] for name in first]
    return {
        "mean_dice": paired_tests(*([case.mean_dice for case in side] for side in sides)),
        "structures": {
            name: {
                metric: paired_tests(*(values_of(side, name, metric) for side in sides))
                for metric in METRICS
            }
            for name in scored_structures(sides[0])
        },
    }


def paired_tests(first: Sequence[float | None], second: Sequence[float | None]) -> dict[str, Any]:
    """Two-sided p-values; `None` where a test is undefined.

    >>> paired_tests([2, 4, 6, 8, 10], [1, 2, 3, 4, 5])["wilcoxon_p"]
    0.0625
    """
    from scipy import stats

    pairs = _pairs(first, second)
    differences = np.round(pairs[:, 0] - pairs[:, 1], _DECIMALS)
    vary, changed = len(set(differences.tolist())) > 1, differences[differences != 0]
    return {
        "n": len(pairs),
        "mean_difference": float(differences.mean()) if len(pairs) else None,
        "t_test_p": float(stats.ttest_1samp(differences, 0).pvalue) if vary else None,
        "wilcoxon_p": float(stats.wilcoxon(changed).pvalue) if changed.size else None,
    }


def _pairs(first: Sequence[float | None], second: Sequence[float | None]) -> np.ndarray:
    complete = [pair for pair in zip(first, second, strict=True) if None not in pair]
    return np.array(complete, float).reshape(-1, 2)


def _agreement(cases: Collection[CaseScores]) -> dict[str, dict[str, Any]]:
    """How many predictions give the reference's answer, among the references that give one."""
    shares = {}
    for name in CONNECTIONS:
        answers = [case.connections.get(name, {}).get("agree") for case in cases]
        agree, count = answers.count(True), len(answers) - answers.count(None)
        if count:
            shares[name] = {"n": count, "agree": agree, "share": agree / count}
    return shares
