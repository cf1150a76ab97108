"""A segmented scan, and the folder that it is saved as."""

from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wholeheart.analysis.volumes import Measurement
from wholeheart.io.colour_tables import colour_tables
from wholeheart.io.image_files import write_nifti
from wholeheart.io.output import output_folder, write_json
from wholeheart.io.regions import DICOM_FILES, find_regions, frame_of_reference, write_dicom_files
from wholeheart.io.scan import Scan
from wholeheart.threads import together
from wholeheart.volume import Volume

if TYPE_CHECKING:
    from wholeheart.analysis.anatomy import Anatomy

FORMAT = 1
FILES = (
    "labels.nii.gz",
    "chambers.nii.gz",
    "heart.nii.gz",
    "result.json",
    "report.html",
    *colour_tables(),
    *DICOM_FILES,
)


@dataclass(frozen=True)
class Result:
    """What `segment` found. `labels`, `chambers` and `heart` lie on the scan's grid."""

    scan: Scan
    method: str
    labels: Volume
    chambers: Volume
    heart: Volume
    structures: dict[str, Measurement]
    confidence: dict[str, float]
    has_contrast: bool
    review: list[str]
    anatomy: "Anatomy | None"  # Only for contrast scans: without it, touching proves no defect.

    def to_dict(self) -> dict[str, Any]:
        """The contents of `result.json`."""
        return {
            "format": FORMAT,
            "method": self.method,
            "modality": self.scan.modality,
            "contrast": self.has_contrast,
            "frame_of_reference_uid": frame_of_reference(self.scan),
            "structures": {
                name: asdict(size) | {"confidence": self.confidence.get(name)}
                for name, size in self.structures.items()
            },
            "review": self.review,
            **({"anatomy": self.anatomy.to_dict()} if self.anatomy else {}),
        }

    def save(self, folder: str | Path, *, overwrite: bool = False, **sections: Any) -> Path:
        """Write every file or none. Files that a person has edited need `overwrite`.

        `sections` are `dose` and `calcium` for the report, as `render_report` takes them.

        >>> segment("scan/").save("out/")  # doctest: +SKIP
        """
        folder = Path(folder)
        with output_folder(folder, [self.scan.path], overwrite=overwrite, owns=FILES) as staging:
            together(
                partial(self._write_report, staging / "report.html", **sections),
                partial(self._write_dicom, staging),
                partial(write_nifti, self.labels, staging / "labels.nii.gz"),
                partial(write_nifti, self.chambers, staging / "chambers.nii.gz"),
                partial(write_nifti, self.heart, staging / "heart.nii.gz"),
            )
            write_json(self.to_dict(), staging / "result.json")
            for name, text in colour_tables().items():
                (staging / name).write_text(text)
        return folder

    def _write_dicom(self, folder: Path) -> None:
        if self.scan.dicom is not None:
            regions = find_regions(self.heart, self.chambers, self.labels)
            write_dicom_files(regions, self.scan.dicom, folder)

    def _write_report(self, path: Path, **sections: Any) -> None:
        from wholeheart.reporting.page import render_report

        page = render_report(self.scan, self.labels, self.heart, self.to_dict(), **sections)
        path.write_text(page, encoding="utf-8")
