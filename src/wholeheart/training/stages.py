"""The networks that each method trains, and how they share a budget."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from wholeheart.training import schedules
from wholeheart.training.loop import Budget
from wholeheart.training.tasks import Task
from wholeheart.training.tasks.slices import BloodPool, PlaneLabelling, SliceChoice
from wholeheart.training.tasks.volumes import (
    Chambers,
    Configuration,
    FineLabelling,
    Locating,
    RegionOfInterest,
)

_LEAST = Budget(steps=200, seconds=30)  # What finding the heart takes, however short the run.


@dataclass(frozen=True)
class Stage:
    """How one network is trained.

    Attributes:
        layer: The form in which it sees scans.
        share: Its part of a model's budget.
        paper: Its paper's schedule and steps, which the size `paper` takes.
        needs: What a case's labels must give: the heart's place, its outline, or all its blood.
    """

    task: Callable[..., Task]
    layer: Literal["body", "region", "heart", "cube", "pool", "slices"]
    share: float
    paper: tuple[schedules.Schedule, int] | None = None
    needs: Literal["place", "outline", "blood"] | None = None


_REGION = Stage(RegionOfInterest, "region", 0.08, schedules.PAPER_3D, "place")
_PLANE = partial(Stage, layer="slices", paper=schedules.PAPER_PLANE)
STAGES: dict[str, dict[str, Stage]] = {
    "fused": {
        "coarse": Stage(Locating, "body", 0.12, needs="place"),
        "fine": Stage(FineLabelling, "heart", 0.88),
    },
    "graph": {
        "region": _REGION,
        "chambers": Stage(Chambers, "cube", 0.7, schedules.PAPER_3D),
        "pool": Stage(BloodPool, "pool", 0.22, schedules.PAPER_2D, "blood"),
    },
    "cascade": {
        "slices": Stage(SliceChoice, "slices", 0.15, schedules.PAPER_CLASSIFIER, "place"),
        "axial": _PLANE(PlaneLabelling, share=0.55),
        "coronal": _PLANE(partial(PlaneLabelling, axis=1), share=0.15, needs="outline"),
        "sagittal": _PLANE(partial(PlaneLabelling, axis=2), share=0.15, needs="outline"),
    },
    "segcnn": {
        "region": _REGION,
        "configuration": Stage(Configuration, "cube", 0.92, schedules.PAPER_3D),
    },
}


def share_out(method: str, total: Budget | None) -> dict[str, Budget]:
    """Each network's part of one model's budget. Without one, each gets its paper's steps.

    >>> share_out("fused", Budget(steps=5000))["fine"].steps
    4400
    """
    stages = STAGES[method]
    if total is None:
        return {name: Budget(stage.paper[1]) for name, stage in stages.items() if stage.paper}
    first, *others = stages.values()
    lead = max(first.share, min(_LEAST.steps / total.steps + _LEAST.seconds / total.seconds, 0.25))
    shares = [lead, *(stage.share * (1 - lead) / (1 - first.share) for stage in others)]
    return {
        name: Budget(
            max(round(total.steps * share), 1) if total.steps < math.inf else math.inf,
            total.seconds * share,
        )
        for name, share in zip(stages, shares, strict=True)
    }
