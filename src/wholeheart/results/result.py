"""A segmented scan: the same object whether it was just made or loaded from its folder."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from wholeheart.core.errors import InputError
from wholeheart.core.notes import Note, Noted
from wholeheart.core.regions import Region
from wholeheart.core.structures import ORGANS
from wholeheart.core.threads import together
from wholeheart.core.volume import Volume
from wholeheart.dicom.contour_files import DICOM_FILES, write_dicom_files
from wholeheart.io.output import output_folder, write_json
from wholeheart.io.scan import Scan
from wholeheart.results.contour_options import ContourOptions
from wholeheart.results.corrections import digests_of, read_corrected
from wholeheart.results.folder import (
    FORMAT,
    IMAGE,
    corrected_provenance,
    map_writers,
    phase_files,
    read_image,
    read_record,
    result_files,
    scan_of,
)
from wholeheart.results.hints import read_hints, write_hints
from wholeheart.results.maps import MAP_FILES, Maps
from wholeheart.results.provenance import RECORD, Provenance, result_folder_of
from wholeheart.results.quality import review_sizes
from wholeheart.results.redraw import with_chambers_redrawn
from wholeheart.results.replacing import outdated_files
from wholeheart.results.sections import Content, all_sections, drawn_structures
from wholeheart.results.sizes import Measurement, measure_structures

SCAN_NOTES = "scan"  # Those of the reader and the method, which no correction changes.


@dataclass(frozen=True)
class Result(Noted):
    """What `segment` found. Each section is an attribute too, such as `anatomy`, or None.

    Attributes:
        maps: The voxels, which `labels`, `chambers` and `heart` are short for.
        provenance: The method, the modality, and what was not looked for.
        extras: The structures beyond the maps: a section's, a model's or a person's.
        sections: Each section's JSON content.
        section_notes: The notes, by what raised them.
        scan: The whole scan, unless the result was loaded without it.
        folder: Where it was loaded from.
        hints: The model's probabilities of small structures, from which those are drawn.
    """

    maps: Maps
    provenance: Provenance
    extras: dict[str, Region] = field(default_factory=dict)
    sections: dict[str, Content] = field(default_factory=dict)
    section_notes: dict[str, list[Note]] = field(default_factory=dict)
    scan: Scan | None = None
    folder: Path | None = None
    hints: dict[str, Volume] = field(default_factory=dict)

    labels = property(lambda self: self.maps.labels, doc="Labels 1-7 on the scan's grid.")
    chambers = property(lambda self: self.maps.chambers, doc="Labels 1-4, with their walls.")
    heart = property(lambda self: self.maps.heart, doc="The whole heart, as 0 and 1.")
    method = property(lambda self: self.provenance.method, doc="The method's name.")
    has_contrast = property(lambda self: self.provenance.has_contrast, doc="Of the scan.")

    @property
    def image(self) -> Volume | None:
        """The scan around the heart, which is saved with the result. Sections measure on it."""
        return self.maps.load_image()

    @cached_property
    def structures(self) -> dict[str, Measurement]:
        """The size of the whole heart, of labels 1-7, and of the extras."""
        return measure_structures(self.maps, self.extras.values(), self.provenance)

    @property
    def notes(self) -> list[Note]:  # type: ignore[override]
        """What a person should check, with the structures that it concerns."""
        return list(dict.fromkeys(note for own in self.section_notes.values() for note in own))

    @property
    def label_notes(self) -> list[Note]:
        """The notes that follow the labels into other outputs: not those of a dose or the like."""
        drawing = (own.name for own in all_sections().values() if own.draws_contours)
        of_contours = {note for name in drawing for note in self.section_notes.get(name, ())}
        return [note for note in self.contour_notes if note not in of_contours]

    @property
    def contour_notes(self) -> list[Note]:
        """Those, and the substructures' own, which follow `regions`."""
        return [note for name, own in self.section_notes.items() if _is_saved(name) for note in own]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in all_sections():
            raise AttributeError(f"A Result has no {name!r}")
        return all_sections()[name].view(self.sections[name]) if name in self.sections else None

    def regions(self) -> list[Region]:
        """The structures that radiotherapy gets: the chosen organs, then the other extras."""
        return [own for own in self._regions if self.provenance.contours.includes(own.structure)]

    @cached_property
    def _regions(self) -> list[Region]:
        edited, found = self.provenance.edited, dict(self.extras)
        for own in self.maps.regions(o for o in ORGANS if o.name not in edited.union(found)):
            found[own.structure.name] = own if own.structure.map in edited else own.without_specks()
        organs = [found.pop(organ.name) for organ in ORGANS if organ.name in found]
        return [*organs, *found.values()]

    def written_regions(self) -> list[Region]:
        """`regions`, under the clinic's names and colours."""
        named = self.provenance.contours.as_written
        return [replace(own, structure=named(own.structure)) for own in self.regions()]

    def with_contours(self, options: ContourOptions | None = None) -> "Result":
        """With the substructures drawn, if an earlier release left them out or `options` differ."""
        provenance = replace(self.provenance, contours=options or self.provenance.contours)
        result, is_new = self, provenance != self.provenance
        for own in all_sections().values():
            if own.draws_contours and own.measure and (is_new or own.name not in self.sections):
                result = own.measure(replace(result, provenance=provenance))
        return result

    def write_dicom(
        self, folder: Path, notes: Sequence[Note] | None = None, files: Sequence[str] = DICOM_FILES
    ) -> None:
        """Write the contours for its DICOM `scan`, with `contour_notes` unless others are given."""
        if not (self.scan and self.scan.dicom):
            raise InputError("Contours need their DICOM series. Load the result with its scan.")
        notes = self.contour_notes if notes is None else notes
        regions, edited = self.written_regions(), bool(self.provenance.edited)
        write_dicom_files(regions, self.scan.dicom, folder, notes, edited=edited, files=files)

    def with_section(
        self, name: str, content: Content | None, notes: Iterable[Note] = ()
    ) -> "Result":
        """With a section's content and notes in place of those that it had."""
        sections = {key: own for key, own in self.sections.items() if key != name}
        sections |= {} if content is None else {name: content}
        section_notes = self.section_notes | {name: list(notes)}
        return replace(self, sections=sections, section_notes=section_notes)

    def with_regions(self, regions: Iterable[Region]) -> "Result":
        """With further structures. One that a person has corrected stays as it is."""
        new = {
            r.structure.name: r.seen_in(self.image)
            for r in regions
            if r.structure.name not in self.provenance.edited
        }
        return replace(self, extras=self.extras | new)

    def measured(self) -> "Result":
        """With the notes and sections that follow from the maps as they are now."""
        drawn = {own.name for own in drawn_structures()} - self.provenance.not_to_draw
        result = replace(
            self,
            extras={name: own for name, own in self.extras.items() if name not in drawn},
            section_notes={SCAN_NOTES: self.section_notes.get(SCAN_NOTES, [])},
        )
        notes = review_sizes(result.structures, self.provenance, self.maps.grid)
        result = result.with_section("sizes", None, notes)
        for section in all_sections().values():
            result = section.measure(result) if section.measure else result
        return result

    def to_dict(self) -> dict[str, Any]:
        """The contents of `result.json`, but for the digests that `save` adds."""
        notes = {name: own for name, own in self.section_notes.items() if _is_saved(name)}
        return {
            "format": FORMAT,
            **self.provenance.to_dict(),
            "structures": {name: asdict(size) for name, size in self.structures.items()},
            "review": [note.text for note in self.contour_notes],
            "notes": [n.to_dict() | {"section": name} for name, own in notes.items() for n in own],
            **{name: own for name, own in self.sections.items() if _is_saved(name)},
        }

    def save(self, folder: str | Path, *, overwrite: bool = False) -> Path:
        """Write every file or none. Edited files and another scan's result need `overwrite`.

        >>> segment("scan/").save("out/")  # doctest: +SKIP
        """
        folder, scan = Path(folder), self.scan
        writers: list[Callable[[Path], object]]
        writers = [self._write_dicom]
        writers += [partial(own.write, self) for own in all_sections().values() if own.write]
        writers += [*map_writers(self.maps, self.extras), partial(write_hints, self.hints)]
        inputs = [scan.path] if scan else []
        owns = [*result_files(), *outdated_files(folder, self, overwrite=overwrite)]
        if self.folder is None or self.folder.resolve() != folder.resolve():
            owns += phase_files(folder)
        about = scan.digest if scan else None
        with output_folder(folder, inputs, overwrite=overwrite, owns=owns, scan=about) as staging:
            digests = partial(digests_of, self.maps, self.extras)
            *_, marks = together(*(partial(write, staging) for write in writers), digests)
            write_json(self.to_dict() | {"digests": marks}, staging / RECORD)
        return folder

    def _write_dicom(self, folder: Path) -> None:
        if self.scan and self.scan.dicom:
            if self.regions():  # Or all those chosen were left out, as the notes say.
                self.write_dicom(folder)
        elif self.folder and (self.folder / DICOM_FILES[0]).is_file():
            stored, now = read_record(self.folder), digests_of(self.maps, self.extras)
            if stored.digests not in ({}, now) or self.provenance != stored.provenance:
                raise InputError(
                    f"The DICOM files of {self.folder} can be drawn again only on their scan. "
                    "Load the result with Result.load(folder, scan)."
                )
            for name in DICOM_FILES:
                shutil.copyfile(self.folder / name, folder / name)

    @classmethod
    def load(cls, folder: str | Path, scan: str | Path | Scan | None = None) -> "Result":
        """Open a folder written by `segment`. What a person corrected there is measured again.

        >>> Result.load("out/").structures["LV"].volume_ml  # doctest: +SKIP
        """
        folder = result_folder_of(Path(folder)) or Path(folder)
        stored = read_record(folder)
        scan = scan_of(scan, stored.provenance, folder)
        grid = scan.volume.grid if scan else None
        maps, extras, edited = read_corrected(folder, stored.digests, grid)
        provenance = stored.provenance
        if edited:
            provenance = corrected_provenance(stored, maps, edited, folder)
        if "pools" in edited and "chambers" not in edited:
            maps = with_chambers_redrawn(maps, walled=provenance.walled)
        image = cache(partial(read_image, folder, scan, maps))
        maps = replace(maps, load_image=image)
        extras = {name: own.seen_in(image()) for name, own in extras.items()}
        result = cls(maps, provenance, extras, stored.sections, stored.notes, scan, folder)
        result = replace(result, hints=read_hints(folder))
        if not stored.digests:
            result = _with_notes_for_format_1(result, stored.sentences, edited)
        return result.measured() if edited else result


def _with_notes_for_format_1(result: Result, sentences: list[str], edited: set[str]) -> Result:
    """It has only sentences. Most follow from the sizes, which give them their codes."""
    sizes = review_sizes(result.structures, result.provenance, result.maps.grid)
    known = {note.text for note in sizes}
    rest = [Note("earlier_release", text) for text in sentences if text not in known]
    if edited:
        rest = list(result.scan.notes) if result.scan else []
    if "pools" in edited and "chambers" not in edited:
        text = (
            "labels.nii.gz was corrected and chambers.nii.gz was not, so the chambers were drawn "
            "again from the labels. The atria now include their veins inside the heart."
        )
        rest.append(Note("atria_with_veins", text, ("Atrium_L", "Atrium_R")))
    return replace(result, section_notes={SCAN_NOTES: rest, "sizes": sizes})


def _is_saved(name: str) -> bool:
    """A section that its verb adds has files of its own."""
    return name not in all_sections() or all_sections()[name].measure is not None


def as_result(given: str | Path | Result, scan: str | Path | Scan | None = None) -> Result:
    """What a verb was given as a result or as its folder, with `scan` if there is one."""
    if not isinstance(given, Result):
        return Result.load(given, scan)
    if (read := scan_of(scan, given.provenance, given.folder or "The result")) is None:
        return given
    if not read.volume.grid.matches(given.maps.grid):
        raise InputError(
            f"The result does not lie on {read.path}. Give the scan that was segmented."
        )
    return replace(given, scan=read)


def is_result(given: str | Path | Result) -> bool:
    """Whether `as_result` takes it. A folder's map stands for the folder."""
    return isinstance(given, Result) or result_folder_of(Path(given)) is not None


def is_whole_result(given: str | Path | Result) -> bool:
    """Not just its labels and `result.json`, which will do for a verb that needs no more."""
    if isinstance(given, Result):
        return True
    folder = result_folder_of(Path(given))
    has = [folder is not None and (folder / name).is_file() for name in MAP_FILES]
    return has[0] or all(has[1:])


def provenance_of(given: str | Path | Result) -> Provenance:
    """Without reading any voxels."""
    return given.provenance if isinstance(given, Result) else Provenance.read(Path(given))


def paths_of(given: str | Path | Result) -> list[Path]:
    """The files that `given` was read from, which no output may replace."""
    if isinstance(given, Result):
        folder = given.folder
        paths = [path for path in (folder, given.scan.path if given.scan else None) if path]
    else:
        paths, folder = [Path(given)], result_folder_of(Path(given))
    return paths + [folder / name for name in (RECORD, *MAP_FILES, IMAGE) if folder]
