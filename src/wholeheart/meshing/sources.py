"""What a model is made from: a label map or a result, with the reading of its anatomy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wholeheart.analysis.anatomy.reading import Anatomy, read_anatomy
from wholeheart.analysis.anatomy.section import anatomy_of
from wholeheart.core.errors import InputError
from wholeheart.core.notes import Note
from wholeheart.core.regions import box_of_all
from wholeheart.core.structures import CHAMBERS, is_any, structure_named
from wholeheart.core.volume import Volume
from wholeheart.io.label_maps import read_label_map
from wholeheart.io.scan import Scan
from wholeheart.meshing.legend import Legend
from wholeheart.results.result import Result, as_result, is_whole_result, provenance_of

_AIRWAY_MM = 22.0  # Room around the labels, for the airway.


@dataclass(frozen=True)
class Material:
    """`labels` is a copy, cropped to the heart. `anatomy` is None where it has no chamber."""

    labels: Volume
    legend: Legend
    anatomy: Anatomy | None
    notes: list[Note]


def read_material(
    label_map: str | Path | Result,
    scheme: str,
    scan: Scan | None,
    extras: tuple[Mapping[int, str], Mapping[int, str]],
    wanted: Sequence[str],
    airway: bool,
) -> Material:
    """`extras` name a map's further solids and blood. `wanted` may name more of a result's."""
    # A map with further values is no longer as `segment` wrote it.
    is_ours = is_whole_result(label_map) and scheme == "wholeheart" and not any(extras)
    if isinstance(label_map, Result) or is_ours:
        return _of_result(as_result(label_map), wanted, airway)
    legend = Legend(*extras)
    whole = read_label_map(str(label_map), scheme, legend.renumbering)
    used = whole.trimmed()
    if not is_any(used.array, legend.blood).any():
        holds = "holds no chamber or vessel" if used.array.size else "is empty"
        raise InputError(
            f"The label map {label_map} {holds}, so there is no model to make. Check it."
        )
    anatomy, provenance = None, provenance_of(label_map)
    if is_any(used.array, CHAMBERS).any():
        anatomy = read_anatomy(
            whole,
            scan.volume if scan else None,
            has_contrast=provenance.has_contrast,
            modality=provenance.modality,
            by_model=bool(provenance.method),
        )
    return Material(_copy_around([used], whole, airway), legend, anatomy, [])


def _of_result(result: Result, wanted: Sequence[str], airway: bool) -> Material:
    names = {structure_named(name).name.casefold() for name in wanted}
    own = [
        region
        for name, region in result.extras.items()
        if region.structure.group == "own" or name.casefold() in names
    ]
    legend = Legend({}, {}, [region.structure for region in own])
    whole = result.maps.with_veins
    used = whole.trimmed()
    if not any(is_any(slab.array, legend.blood).any() for slab in used.slabs()):
        raise InputError("The result holds no chamber or vessel, so there is no model to make.")
    labels = _copy_around([used, *(region.mask for region in own)], whole, airway)
    for region, label in zip(own, legend.of_structures, strict=True):
        labels.array[labels.grid.box_of(region.mask.grid)][region.mask.array] = label
    anatomy = result.anatomy
    # A result without contrast has no reading, and one of an earlier release has no valves.
    if not (anatomy and anatomy.valves) and is_any(labels.array, CHAMBERS).any():
        anatomy = anatomy_of(result)
    return Material(labels, legend, anatomy, result.label_notes)


def _copy_around(parts: Sequence[Volume], whole: Volume, airway: bool) -> Volume:
    margins = (_AIRWAY_MM / whole.grid.spacing.clip(0.1)).astype(int) if airway else 0
    near = whole.crop(box_of_all(parts, whole.grid, margins))
    return Volume(near.array.copy(), near.grid)
