"""What is the same for every case of a batch."""

from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from wholeheart.analysis.dose.protocols import NO_PROTOCOL, Protocol
from wholeheart.core.structures import Structure, margin_of, structure_named
from wholeheart.dicom.keys import digest
from wholeheart.io.output import file_digest
from wholeheart.methods.inference.model import Description, model_file
from wholeheart.methods.inference.runtime import Device, Precision
from wholeheart.results.contour_options import ContourOptions
from wholeheart.results.sections import drawn_structures


@dataclass(frozen=True)
class BatchSettings:
    """`model` is a folder, and `release` the one that every worker must have."""

    model: str
    device: Device
    precision: Precision
    calcium: bool
    metrics: tuple[str, ...]
    alpha_beta: float | None
    assume_same_frame: bool
    protocol: Protocol = NO_PROTOCOL
    contours: ContourOptions = field(default_factory=ContourOptions)
    release: str = version("wholeheart")

    @property
    def extras(self) -> list[Structure]:
        """The structures beyond the maps that a result may have: the sections' and the model's."""
        own = map(structure_named, Description.read(Path(self.model)).contoured)
        margins = (margin_of(structure_named(name)) for name in self.contours.margins)
        chosen = filter(self.contours.includes, drawn_structures())
        return list(dict.fromkeys([*chosen, *margins, *own]))

    def fingerprint(self, has_dose: bool) -> str:
        """Of all that a case's results depend on."""
        used = replace(self, model=self._weights)
        if not has_dose:
            used = replace(
                used, metrics=(), alpha_beta=None, assume_same_frame=False, protocol=NO_PROTOCOL
            )
        return digest(*astuple(used))

    @cached_property
    def _weights(self) -> str:
        found = Description.read(folder := Path(self.model))
        names = filter(None, ("model.json", found.library, *(f"{n}.onnx" for n in found.networks)))
        return digest(*(file_digest(model_file(folder, name)) for name in names))
