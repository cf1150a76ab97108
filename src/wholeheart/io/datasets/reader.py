"""Read and check a data set."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from wholeheart.io.datasets.cases import Case, Dataset, LabelledScan
from wholeheart.io.label_maps import read_label_map
from wholeheart.io.scan import read_scan
from wholeheart.structures import SCHEMES, Label


def read_dataset(
    path: str | Path,
    *,
    labels: str | None = None,
    mapping: str | Path | None = None,
    modality: str | None = None,
    walls: bool | None = None,
    spacing: Sequence[float] | None = None,
    orientation: str | None = None,
    progress: Callable[[str], object] = lambda stage: None,
) -> Dataset:
    """A first version, for nnU-Net folders of MRI in HVSMR's numbering."""
    scheme, modality = labels or "hvsmr", modality or "MR"

    def load(file: Path) -> LabelledScan:
        scan = Path(path, "imagesTr", file.name.replace(".nii", "_0000.nii"))
        return LabelledScan(read_scan(scan, modality=modality), read_label_map(file, scheme))

    files = sorted(Path(path, "labelsTr").glob("*.nii.gz"))
    mapped = {str(value): Label(label).name for value, label in SCHEMES[scheme].items() if label}
    cases = [
        Case(f.name[:-7], f.name[:-7], frozenset(mapped.values()), partial(load, f)) for f in files
    ]
    return Dataset(cases, modality, bool(walls), [], mapped, files)
