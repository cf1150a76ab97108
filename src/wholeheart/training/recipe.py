"""Train a model to ship, on synthetic scans. The same command resumes.

python -m wholeheart.training.recipe DATA recipe/chests RUN
"""

import argparse
import logging
import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import inf
from pathlib import Path

from wholeheart.cases.datasets import Case, LabelledScan
from wholeheart.core.structures import CORONARIES, CORONARY_TREE, HEART, HINTED, Label
from wholeheart.core.volume import resample_labels
from wholeheart.io.label_maps import painted
from wholeheart.io.scan import read_scan
from wholeheart.io.segment_files import read_segments, segment_names
from wholeheart.methods.inference.framing import ANGIOGRAM_SPACING_MM
from wholeheart.methods.inference.model import MAPPED, Description, shipped_model
from wholeheart.methods.registry import METHODS
from wholeheart.training import schedules, team
from wholeheart.training.fitting import Fitter, describe
from wholeheart.training.library import LUNG_TREES, Library
from wholeheart.training.loop import Budget
from wholeheart.training.tasks import ON_CPU, Capacity
from wholeheart.training.validation import Validation, dice_before_and_after

SHIPPED_CAPACITY = Capacity((24, 48, 96, 160), ((112, 112, 112),), patches=4)
_SUFFIX = ".seg.nrrd"


def chests_in(folder: Path, data: Path, own: Sequence[str] = ()) -> list[Case]:
    """The real chests of which `folder` has the segments. Some may have those named in `own`."""
    cases = []
    for path in sorted(folder.glob(f"*{_SUFFIX}")):
        name, drawn = path.name.removesuffix(_SUFFIX), set(segment_names(path))
        further = [one for one in own if drawn >= {*_parts_of(one)}]
        load = partial(_load_chest, data / "chest" / f"{name}.nii.gz", path, further)
        cases.append(Case(name, name, frozenset(drawn & {*MAPPED} | {*further}), load))
    return cases


def _parts_of(name: str) -> list[str]:
    """A network learns the coronary arteries as one, and their courses tell them apart."""
    return [own.name for own in CORONARIES] if name == CORONARY_TREE else [name]


def _load_chest(image: Path, segments: Path, further: list[str]) -> LabelledScan:
    scan, (drawn, grid) = read_scan(image), read_segments(segments)
    masks = {part.name: mask for part, mask in drawn.items()}
    labels = painted([(own, masks[own.name]) for own in Label if own.name in masks], grid)
    own = {name: painted([(1, masks[part]) for part in _parts_of(name)], grid) for name in further}
    labels, heart = (resample_labels(one, scan.volume.grid) for one in (labels, masks[HEART.name]))
    return LabelledScan(scan, labels, heart, own)


def run_recipe(
    library: Library,
    run: Path,
    method: str,
    size: str,
    budget: Budget | None,
    start: Path | None = None,
    progress: Callable[[str], object] = lambda stage: None,
) -> Path:
    """Train a method's networks, and give the model's folder."""
    device = team.join("auto")
    capacity, from_start = SHIPPED_CAPACITY, schedules.renewed
    if device.type == "cpu":
        capacity = replace(capacity, shapes=ON_CPU.shapes[-1:], patches=2)
        from_start = schedules.careful
    own = sorted({name for chest in library.chests if chest.own for name in chest.own.names})
    model = describe(method, size, start, own if method == "fused" else ())
    model = replace(model, angiogram_voxel_mm=ANGIOGRAM_SPACING_MM if method == "fused" else None)
    fitter = Fitter(budget, 0, device, capacity, start, from_start)
    fitter.fit(model, library.picker, run / f"{method}-{size}", run / method, progress)
    return run / method


def _log_each_percent() -> Callable[[str], object]:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    seen = set()

    def log(stage: str) -> None:
        if (head := stage.partition(",")[0]) not in seen:
            seen.add(head)
            logging.info(stage)

    return log


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for folder in ("data", "chests", "run"):
        parser.add_argument(folder, type=Path)
    parser.add_argument("--method", choices=METHODS, default="fused")
    parser.add_argument("--size", choices=["small", "paper"], default="small")
    parser.add_argument("--scratch", action="store_true", help="not from the shipped weights")
    parser.add_argument("--from", dest="start", type=Path, help="from this model instead")
    parser.add_argument("--minutes", type=float, help="default: 480, or a paper's steps")
    parser.add_argument("--patients", type=int, default=1500, help="each takes 7 MB of disk")
    parser.add_argument("--own", nargs="*", default=HINTED, help="further segments to learn")
    given, log = parser.parse_args(arguments), _log_each_percent()
    is_fresh = given.scratch or given.size == "paper"
    start = None if is_fresh else given.start or shipped_model(given.method)
    minutes = given.minutes or (None if given.size == "paper" else 480)

    log("Making the scans")
    chests = chests_in(given.chests, given.data, [*given.own, *LUNG_TREES])
    hearts, budget = given.data / "hearts", Budget(inf, 60 * minutes) if minutes else None
    with Library.building(chests, hearts, given.run / "scans", given.patients) as library:
        model = run_recipe(library, given.run, given.method, given.size, budget, start, log)

    held_out, scores = chests_in(given.chests / "held-out", given.data), given.run / "scores"
    shutil.rmtree(scores / given.method, ignore_errors=True)
    learnt = frozenset(Description.read(model).labels) - {*HINTED}
    validation = Validation(scores / given.method, held_out, learnt, start)
    validation.predict(model, held_out, "cpu", log)
    for name, (before, after) in dice_before_and_after(validation.summarise()).items():
        log(f"{name}: held-out Dice {after:.3f}" + (f"; it was {before:.3f}" if before else ""))


if __name__ == "__main__":
    main()
