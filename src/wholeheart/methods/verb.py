"""The main job: a CT in, a labelled heart out."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from wholeheart.core.body_size import BodySize
from wholeheart.core.errors import InputError, NoHeartError
from wholeheart.core.intensity import MODALITIES
from wholeheart.core.notes import Note
from wholeheart.core.structures import HEART, LARGEST_HEART_ML, Label, structure_named
from wholeheart.io.scan import GEOMETRY_ADVICE, Scan, read_scan
from wholeheart.methods.checked import run_checked
from wholeheart.methods.chores import Chores
from wholeheart.methods.heart_top import with_level_top
from wholeheart.methods.inference.model import (
    UPRIGHT,
    Description,
    Model,
    model_file,
    shipped_model,
)
from wholeheart.methods.inference.runtime import Device, Precision, load_when_used
from wholeheart.methods.locate import no_heart
from wholeheart.methods.registry import METHODS
from wholeheart.results.contour_options import (
    Aliases,
    ContourOptions,
    HeartExtent,
    Margins,
    StructureNames,
)
from wholeheart.results.folder import image_around
from wholeheart.results.result import SCAN_NOTES, Result

_OWN_MODEL = "Or the model may need longer training: see its card.md."


def segment(
    scan: str | Path | Scan,
    *,
    method: str | None = None,
    model: str | Path | Model | None = None,
    series: str | None = None,
    phase: int | Literal["all"] | None = None,
    spacing: Sequence[float] | None = None,
    orientation: str | None = None,
    heart: HeartExtent | None = None,
    structures: StructureNames = None,
    margins: Margins = None,
    names: Aliases = None,
    height_cm: float | None = None,
    weight_kg: float | None = None,
    device: Device = "auto",
    precision: Precision = "auto",
    progress: Callable[[str], object] = lambda stage: None,
) -> Result:
    """Label the heart in a scan. `progress` is called with the name of each stage.

    `method` is the model's, or else `fused`. A model that was trained on MRI takes MRI.
    With `phase="all"` the result is the first phase's, with an envelope for each structure, the
    section `phases`, and every phase under `phase_results`.
    `heart`, `structures`, `margins` and `names` are radiotherapy's choices: see `ContourOptions`.
    `height_cm` and `weight_kg` replace the header's, for the measurements' z-scores.
    Raises `InputError` for input that cannot be used, and `NoHeartError`.

    >>> result = segment("scan/")  # doctest: +SKIP
    >>> result.structures["LV"].volume_ml  # doctest: +SKIP
    """
    contours = ContourOptions.of(heart, structures, margins, names)
    BodySize(height_cm, weight_kg)  # Refuse wrong units before any work.
    description = _describe(_chosen(model, method), method)
    if not (heart or description.card):  # A user's model has learnt their own top.
        contours = replace(contours, heart="rtog1106")
    if heart == "without-roots" and {HEART.name, Label.RV.name} & description.unlearnt:
        raise InputError(
            "--heart without-roots needs a model of the whole heart and its chambers. Leave it out."
        )
    progress("Reading the scan")
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(copy_context().run, load_model, model, method, device, precision)
        options: Any = {"series": series, "spacing": spacing, "orientation": orientation}
        if isinstance(scan, Scan):
            scans = [scan]
        elif phase == "all":
            from wholeheart.io.phases import read_phases

            scans = read_phases(Path(scan), modality=description.modality, **options)
        else:
            scans = [read_scan(scan, phase=phase, modality=description.modality, **options)]
        chores = Chores()
        loaded = chores.beside(chores.until(loading))
    if scans[0].modality != description.modality:
        raise InputError(
            f"The model is for {description.modality}, and the scan is {scans[0].modality}. "
            "Give another with --model."
        )

    body = scans[0].body.with_options(height_cm, weight_kg)
    results, judge = [], _judge_for(loaded, device, precision)
    for number, scan in enumerate(scans, start=1):
        which = f" in phase {number} of {len(scans)}" if len(scans) > 1 else ""
        progress(f"Labelling the heart{which}")
        try:
            result = _label(scan, loaded, judge, contours)
        except NoHeartError as error:
            told = f"Phase {number}: {error}" if which else str(error)
            raise NoHeartError(f"{told} {_OWN_MODEL}" if description.card else told) from None
        progress(f"Measuring the heart{which}")
        result = replace(result, provenance=replace(result.provenance, body=body))
        results.append(result.measured())
    if len(results) == 1:
        return results[0]
    from wholeheart.methods.phases.cycle import with_phases

    return with_phases(results)


def _judge_for(model: Model, device: Device, precision: Precision) -> Model | None:
    """The shipped fused model, whose confidence on CT is known."""
    if model.description.modality != "CT":
        return None
    if UPRIGHT in model.networks:
        return model
    folder = shipped_model("fused")
    paths = {name: model_file(folder, f"{name}.onnx") for name in (UPRIGHT, "fine")}
    networks = {name: load_when_used(path, device, precision) for name, path in paths.items()}
    return Model(Description.read(folder), networks)


def _label(scan: Scan, model: Model, judge: Model | None, contours: ContourOptions) -> Result:
    description = model.description
    found, notes = run_checked(scan, model, judge)
    # Or its stand-in, for a model that does not look for it.
    heart_ml = np.count_nonzero(found.heart.part.array) * found.heart.grid.voxel_ml
    found = found.only_learnt(description)
    maps = found.maps()
    if not heart_ml:
        raise no_heart("the likeliest place lies between its slices")
    if not (maps.heart.part.array.any() or maps.labels.part.array.any() or found.extras):
        raise no_heart("the model finds none of its structures in the likeliest place")
    if heart_ml > LARGEST_HEART_ML:
        raise InputError(
            f"The voxel size in the header of {scan.path} makes the heart larger than any can be. "
            + (f"{GEOMETRY_ADVICE} {_OWN_MODEL}" if description.card else GEOMETRY_ADVICE)
        )
    if contours.heart:
        maps = with_level_top(maps, contours.heart)
    provenance = replace(
        description.provenance,
        has_contrast=found.has_contrast,
        frame_of_reference=scan.frame_of_reference,
        confidence=found.confidence,
        expected_dice=found.expected_dice,
        contours=contours,
    )
    image = cache(partial(image_around, scan, maps))
    missed = [n for n in description.contoured if structure_named(n).name not in found.extras]
    text = "No {} was found: check whether it is absent or was missed."
    notes += [Note("not_found", text.format(name), (name,)) for name in missed]
    maps, by_section = replace(maps, load_image=image), {SCAN_NOTES: scan.notes + notes}
    result = Result(maps, provenance, section_notes=by_section, scan=scan, hints=found.hints)
    return result.with_regions(found.extras.values())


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


def ct_model(model: str | Path | Model | None, method: str | None) -> str | Path | Model:
    """The model that a batch or a node is to use, checked without loading it."""
    model = _chosen(model, method)
    if (modality := _describe(model, method).modality) != "CT":
        raise InputError(f"The model is for {modality}, not for CT. Give another with --model.")
    return model


def load_model(
    model: str | Path | Model | None, method: str | None, device: Device, precision: Precision
) -> Model:
    model = _chosen(model, method)
    _describe(model, method)
    return model if isinstance(model, Model) else Model.load(model, device, precision)
