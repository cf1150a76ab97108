"""A label map in, a model to print or view out."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from wholeheart.analysis.anatomy.verb import chosen_scan
from wholeheart.core.errors import InputError
from wholeheart.core.structures import Label
from wholeheart.core.volume import bounding_box
from wholeheart.io.mesh import Mesh
from wholeheart.io.scan import Scan
from wholeheart.meshing import solids, trimming
from wholeheart.meshing.contacts import stumps_of
from wholeheart.meshing.cuts import FOUR_CHAMBER, parse_cut
from wholeheart.meshing.fields import padded
from wholeheart.meshing.labels import add_airway, bridge_blood, only, present, working_labels
from wholeheart.meshing.legend import AIRWAY
from wholeheart.meshing.openings import Openings, build_walls, open_defects
from wholeheart.meshing.result import MeshResult
from wholeheart.meshing.simplify import simplified
from wholeheart.meshing.sizes import choose_sizes
from wholeheart.meshing.sources import read_material
from wholeheart.results.result import Result, paths_of, provenance_of

_KINDS = {"cast": solids.cast, "shell": solids.shell}
_LARGEST_ERROR_MM = 1.0


def mesh(
    label_map: str | Path | Result,
    *,
    kind: str = "cast",
    labels: str = "wholeheart",
    structures: str | Iterable[str] | None = None,
    scale: float = 1.0,
    wall_mm: float | None = None,
    strut_mm: float | None = None,
    error_mm: float = 0.2,
    cuts: Iterable[str] = (),
    split: bool = False,
    open_ends: bool = True,
    keep_lung_vessels: bool = False,
    separate: Iterable[str] = (),
    join: Iterable[str] = (),
    keep_contacts: bool = False,
    myocardium: bool = False,
    airway: bool = False,
    scan: str | Path | Scan | None = None,
    extra: Mapping[int, str] | None = None,
    extra_blood: Mapping[int, str] | None = None,
) -> MeshResult:
    """Build a `cast` of the blood pool, or a hollow `shell` around it.

    `wall_mm`, `strut_mm` and `error_mm` are as printed, after `scale`. `cuts` are such as
    "four-chamber" or "anterior:10", and `split` parts the model at the first. `separate` and `join`
    are such as "LA-RA". `airway` needs the `scan`. `extra` and `extra_blood` name the label map's
    other values.

    >>> model = mesh("out/", kind="shell", cuts=["rv"])  # doctest: +SKIP
    >>> model.save("models/", "stl,3mf")  # doctest: +SKIP
    """
    if kind not in _KINDS:
        raise InputError(f"There is no kind of model {kind!r}. Use {' or '.join(_KINDS)}.")
    if not 0 <= error_mm <= _LARGEST_ERROR_MM:
        raise InputError(f"--error must be from 0 to {_LARGEST_ERROR_MM:g} mm, not {error_mm:g}.")
    scan = _scan_for(label_map, scan, airway)
    names = _names_in(structures)
    extras = extra or {}, extra_blood or {}
    source = read_material(label_map, labels, scan, extras, names, airway)
    legend, anatomy = source.legend, source.anatomy
    apart, joined = legend.pairs(separate), legend.pairs(join)
    if kind == "cast" and (apart or joined or wall_mm is not None):
        raise InputError(
            "A cast has no walls. Add --kind shell, or leave out --wall, --separate and --join."
        )
    wall, strut = choose_sizes(source.labels.grid, scale, wall_mm, strut_mm)
    if scan and airway:
        add_airway(source.labels, scan.volume, legend)

    volume, fine = working_labels(source.labels, scale)
    design = solids.Design(wall / scale, strut / scale, [], open_ends, fine=fine)
    stumps = []
    if anatomy:
        open_defects(volume, anatomy)
        if not keep_lung_vessels:
            stumps = trimming.trim_lung_vessels(volume, anatomy)
    volume = padded(volume.crop(bounding_box(volume.array)), design.reach_mm(kind))
    bridge_blood(volume, legend)
    strays = trimming.drop_loose_blood(volume, legend)
    blood = only(volume, legend.blood)
    cuts = list(cuts) or ([FOUR_CHAMBER] if split else [])
    planes = [parse_cut(text, blood, anatomy) for text in cuts]
    openings = Openings()
    if kind == "shell":
        openings = build_walls(blood, anatomy, apart, None if keep_contacts else joined)

    found = present(volume)
    legend.check_names(found)
    chosen = legend.choose(names, found)
    chosen |= {label for label, wanted in ((Label.Myo, myocardium), (AIRWAY, airway)) if wanted}
    if names:
        all_blood, blood = blood.array > 0, only(blood, tuple(chosen))
        stumps += stumps_of(blood, all_blood & (blood.array == 0))
    if kind == "shell" and not blood.array.any():
        raise InputError("A shell is a wall around blood. Add a chamber or vessel to --structures.")
    added = only(volume, tuple(chosen - set(legend.blood)))
    design = replace(design, cuts=planes[1:] if split else planes, stumps=stumps)

    def build(design: solids.Design) -> solids.Solid:
        solid = _KINDS[kind](blood, added, design)
        solid.mesh = simplified(solid.mesh, error_mm / scale, is_one_piece=True)
        return solid

    def surface(label: int) -> Mesh:
        return simplified(solids.structure(volume, label, design), error_mm / scale)

    listed = [label for label in found if label in chosen or not names]
    with ThreadPoolExecutor(1) as pool:
        surfaces = pool.map(surface, listed)
        solid = build(design)
        parts = {k: each for k, each in zip(listed, surfaces, strict=True) if len(each.faces)}
    printed, halves = volume.with_array(blood.array | added.array), []
    if split:
        from wholeheart.meshing.halves import halves_of

        hollow = kind == "shell"
        inner = blood if hollow else printed
        halves = halves_of(lambda d: build(d).mesh, design, planes[0], inner, scale, hollow=hollow)
    return MeshResult(
        kind=kind,
        scale=scale,
        wall_mm=wall if kind == "shell" else None,
        legend=legend,
        labels=printed,
        error_mm=error_mm,
        solid=solid,
        unscaled_halves=halves,
        unscaled_structures=parts,
        strays=strays,
        openings=openings,
        label_notes=source.notes,
        inputs=paths_of(label_map),
        scan=scan,
    )


def _scan_for(
    label_map: str | Path | Result, scan: str | Path | Scan | None, airway: bool
) -> Scan | None:
    scan = scan or (label_map.scan if isinstance(label_map, Result) else None)
    if airway and scan is None:
        raise InputError("The airway is found in the CT. Give that with --scan.")
    if airway and provenance_of(label_map).modality != "CT":
        raise InputError("The airway is found only in CT, and the labels are of MRI. Leave it out.")
    return chosen_scan(label_map, scan, None, None)


def _names_in(structures: str | Iterable[str] | None) -> list[str]:
    words = structures.split(",") if isinstance(structures, str) else structures or ()
    names = [word.strip() for word in words if word.strip()]
    return [] if [name.lower() for name in names] == ["all"] else names
