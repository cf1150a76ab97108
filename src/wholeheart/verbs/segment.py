"""The main job: a CT in, a labelled heart out."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path

from wholeheart.analysis.quality import review
from wholeheart.analysis.scope import (
    draws_blood,
    scoped_review,
    scoped_structures,
    with_true_cut_off,
)
from wholeheart.analysis.volumes import Measurement, measure_structures
from wholeheart.errors import InputError, NoHeartError
from wholeheart.inference.model import Description, Model, shipped_model
from wholeheart.inference.runtime import Device, Precision
from wholeheart.io.intensity import MODALITIES
from wholeheart.io.scan import GEOMETRY_ADVICE, Scan, read_scan
from wholeheart.methods.choice import METHODS
from wholeheart.methods.labelling import Labelling
from wholeheart.methods.learnt import only_learnt
from wholeheart.methods.locate import no_heart
from wholeheart.structures import CHAMBERS, LARGEST_HEART_ML, is_any
from wholeheart.verbs.result import Result

_OWN_MODEL = "Or the model may need longer training: see its card.md."


def segment(
    scan: str | Path | Scan,
    *,
    method: str | None = None,
    model: str | Path | Model | None = None,
    series: str | None = None,
    phase: int | None = None,
    spacing: Sequence[float] | None = None,
    orientation: str | None = None,
    device: Device = "auto",
    precision: Precision = "auto",
    progress: Callable[[str], object] = lambda stage: None,
) -> Result:
    """Label the heart in a scan. `progress` is called with the name of each stage.

    `method` is the model's, or else `fused`. A model that was trained on MRI takes MRI.
    Raises `InputError` for input that cannot be used, and `NoHeartError`.

    >>> result = segment("scan/")  # doctest: +SKIP
    >>> result.structures["LV"].volume_ml  # doctest: +SKIP
    """
    description = _describe(_chosen(model, method), method)
    progress("Reading the scan")
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(copy_context().run, load_model, model, method, device, precision)
        if not isinstance(scan, Scan):
            scan = read_scan(
                scan,
                series=series,
                phase=phase,
                spacing=spacing,
                orientation=orientation,
                modality=description.modality,
            )
        loaded = loading.result()
    if scan.modality != description.modality:
        raise InputError(
            f"The model is for {description.modality}, and the scan is {scan.modality}. "
            "Give another with --model."
        )

    progress("Labelling the heart")
    try:
        found, structures = _label(scan, loaded)
    except NoHeartError as error:
        if not description.cases:
            raise
        raise NoHeartError(f"{error} {_OWN_MODEL}") from None
    doubts = review(
        structures,
        found.confidence,
        scan.volume.grid,
        has_contrast=found.has_contrast,
        has_vessels=found.with_veins is not None,
    )
    anatomy = None
    shows_blood = found.has_contrast and draws_blood(description)
    if shows_blood and found.with_veins and is_any(found.with_veins.array, CHAMBERS).any():
        from wholeheart.analysis.anatomy import read_anatomy

        progress("Reading the anatomy")
        anatomy = read_anatomy(found.with_veins, scan.volume)
    return Result(
        scan=scan,
        method=description.method,
        labels=found.labels,
        chambers=found.chambers,
        heart=found.heart,
        structures=scoped_structures(structures, description),
        confidence=found.confidence,
        has_contrast=found.has_contrast,
        review=scan.review + scoped_review(doubts, description),
        anatomy=anatomy,
    )


def _label(scan: Scan, model: Model) -> tuple[Labelling, dict[str, Measurement]]:
    """The labels and their sizes. Those keep the stand-in for a whole heart, if there is one."""
    description = model.description
    found = METHODS[description.method](scan.volume, model)
    outline, found = found.heart, only_learnt(found, description)
    structures = with_true_cut_off(measure_structures(found.labels, outline), description)
    heart_ml = structures["Heart"].volume_ml
    if heart_ml is None:
        raise no_heart("the likeliest place lies between its slices")
    if not any(size.found for name, size in structures.items() if name not in description.unlearnt):
        raise no_heart("the model finds none of its structures in the likeliest place")
    if heart_ml > LARGEST_HEART_ML:
        raise InputError(
            f"The voxel size in the header of {scan.path} makes the heart larger than any can be. "
            + " ".join([GEOMETRY_ADVICE, *[_OWN_MODEL] * bool(description.cases)])
        )
    return found, structures


def _describe(model: str | Path | Model, method: str | None) -> Description:
    description = model.description if isinstance(model, Model) else Description.read(Path(model))
    if description.method not in METHODS or description.modality not in MODALITIES:
        raise InputError(
            f"The model is for the {description.method} method on {description.modality}, which "
            "this release cannot run. Upgrade wholeheart, or give another with --model."
        )
    if method not in (None, description.method):
        raise InputError(
            f"The model is for the {description.method} method, not for {method}. "
            "Leave --method out, or give another with --model."
        )
    return description


def _chosen(model: str | Path | Model | None, method: str | None) -> str | Path | Model:
    if method is not None and method not in METHODS:
        raise InputError(f"There is no method {method!r}. Choose from {', '.join(METHODS)}.")
    return shipped_model(method or "fused") if model is None else model


def load_model(
    model: str | Path | Model | None, method: str | None, device: Device, precision: Precision
) -> Model:
    model = _chosen(model, method)
    _describe(model, method)
    return model if isinstance(model, Model) else Model.load(model, device, precision)
