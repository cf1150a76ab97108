"""Model folders: ONNX files and the `model.json` that describes them."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wholeheart.core.errors import InputError, blaming
from wholeheart.core.structures import HEART, HINTED, Label
from wholeheart.io.json_files import check_types, read_json
from wholeheart.io.output import write_json
from wholeheart.methods.inference.runtime import (
    Device,
    Network,
    Precision,
    load_network,
    load_when_used,
)
from wholeheart.results.provenance import Provenance

if TYPE_CHECKING:
    from wholeheart.methods.matching.library import LibraryGraph

FORMAT = 3  # The highest that this release reads.
UNFINISHED = "unfinished"  # The sub-folder that holds a training run's checkpoints.
CARD = "card.md"
ERROR_COSTS = "error-costs.json"  # Fitted to the weights beside it, and true of no others.
UPRIGHT = "upright"  # A locating network that has only ever seen patients who lie face up.
MAPPED = (*Label.__members__, HEART.name)  # The structures that a result's maps hold.
SHIPPED = Path(__file__).parent / "weights"


@dataclass(frozen=True)
class Description:
    """The contents of `model.json`.

    Attributes:
        labels: The structures that it has learnt.
        networks: Each is the file NAME.onnx beside it.
        classes: The labelling network's channels after the background's. Each voxel gets one.
        masks: Its remaining channels, which may overlap anything.
        library: The file of its own vessel graphs.
        card: The file that says how it was trained.
        angiogram_voxel_mm: An adult's, if it also learnt finer voxels.
        chambers_leave_heart: Its atria may hold their veins, and so reach far beyond the heart.
        enlarges_slices: Its 2D network sees a small image enlarged to 512 pixels across.
        as_published: It sees scans as its method's paper has them, and not as we would choose.
        kept_hints: Those of its starting model, unless a user's labels have replaced them.
    """

    method: str
    modality: str
    labels: list[str]
    chambers_include_walls: bool
    networks: list[str]
    classes: list[str]
    masks: list[str]
    size: str = "small"
    format: int = FORMAT
    library: str | None = None
    card: str | None = None
    angiogram_voxel_mm: float | None = None
    chambers_leave_heart: bool = False
    enlarges_slices: bool = True
    as_published: bool = False
    kept_hints: list[str] = field(default_factory=list)

    @property
    def channel_count(self) -> int:
        return 1 + len(self.classes) + len(self.masks)

    @property
    def class_values(self) -> list[int]:
        """What the background and each of `classes` is in a label map."""
        return [0, *(int(Label[name]) for name in self.classes)]

    @property
    def own(self) -> list[str]:
        """The structures that it has learnt beyond the whole heart and the labels."""
        return [name for name in self.labels if name not in MAPPED]

    @property
    def hints(self) -> list[str]:
        """Those of `own` that came from the recipe's chests, and so suit only hearts like them."""
        return [name for name in self.own if name in (self.kept_hints if self.card else HINTED)]

    @property
    def contoured(self) -> list[str]:
        """The rest of `own`, which its results hold just as it draws them."""
        return [name for name in self.own if name not in self.hints]

    @property
    def unlearnt(self) -> frozenset[str]:
        """The structures that it does not look for."""
        return frozenset(MAPPED) - set(self.labels)

    @property
    def walled(self) -> bool:
        """Whether its chambers have walls that it cannot tell from the blood."""
        return self.chambers_include_walls and Label.Myo.name not in self.labels

    @property
    def provenance(self) -> Provenance:
        """What its results may claim."""
        return Provenance(self.method, self.modality, unlearnt=self.unlearnt, walled=self.walled)

    @classmethod
    def read(cls, folder: Path) -> "Description":
        path = folder / "model.json"
        if not path.is_file() and (folder / UNFINISHED).is_dir():
            raise InputError(f"{folder} is not fully trained. Run `train` again with --resume.")
        if not path.is_file():
            raise InputError(f"{folder} is not a model folder: it has no model.json.")
        with blaming(str(path)):
            fields = read_json(path)
            if fields["format"] > FORMAT:
                raise InputError(
                    f"{folder} is in model format {fields['format']}, and this release reads up "
                    f"to {FORMAT}. Upgrade wholeheart."
                )
            fields = _upgraded(fields) if fields["format"] < FORMAT else fields
            check_types(fields, cls)
            found = cls(**{name: fields[name] for name in fields.keys() & cls.__annotations__})
            if found.size not in ("small", "paper"):
                raise ValueError("its size is neither small nor paper")
            if set(found.classes) - {*Label.__members__} or {HEART.name, *found.own} - {
                *found.masks
            }:
                raise ValueError("its classes and masks are not those of its labels")
            return found

    def write(self, folder: Path) -> None:
        write_json(asdict(self), folder / "model.json")


def _upgraded(fields: dict[str, Any]) -> dict[str, Any]:
    """Formats 1 and 2 had fixed channels, and their count of users' cases implied the rest."""
    classes, masks = ["LV", "RV", "LA", "RA"], ["Myo", "Heart"]
    if fields["method"] != "cascade":
        classes, masks = [*classes, "Myo", "Ao", "PA", "SVC", "IVC", "PV"], ["Heart"]
    fields = fields | {"classes": classes, "masks": masks, "format": FORMAT}
    if fields.get("cases"):
        fields |= {"card": CARD, "chambers_leave_heart": True, "enlarges_slices": False}
    return fields


@dataclass(frozen=True)
class Model:
    """Networks that are ready to run. Load once to segment many scans.

    >>> Model.load().description.method
    'fused'
    """

    description: Description
    networks: dict[str, Network]
    library: "list[LibraryGraph] | None" = None
    error_costs: dict[str, float] | None = None

    @classmethod
    def load(
        cls,
        folder: str | Path = SHIPPED / "fused",
        device: Device = "auto",
        precision: Precision = "auto",
    ) -> "Model":
        description = Description.read(Path(folder))
        networks = _Networks(Path(folder))
        judges = [UPRIGHT] if Path(folder, f"{UPRIGHT}.onnx").is_file() else []
        for name in (*judges, *description.networks):
            # Where the judge is sure, it has found the heart already.
            load = load_when_used if judges and name == "coarse" else load_network
            networks[name] = load(model_file(folder, f"{name}.onnx"), device, precision)
        if description.library is None:
            return cls(description, networks, error_costs=_read_costs(Path(folder, ERROR_COSTS)))
        from wholeheart.methods.matching.library import read_entries

        return cls(description, networks, read_entries(model_file(folder, description.library)))


class _Networks(dict[str, Network]):
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __missing__(self, name: str) -> Network:
        raise InputError(
            f"{self.folder / 'model.json'} lists no {name} network, which its method needs. Copy "
            "the model folder again."
        )


def _read_costs(path: Path) -> dict[str, float] | None:
    if not path.is_file():
        return None
    with blaming(str(path)):
        return {sign: float(cost) for sign, cost in read_json(path).items()}


def model_file(folder: str | Path, name: str) -> Path:
    path = Path(folder, name)
    if not path.is_file():
        raise InputError(f"{path} is missing. Copy the whole model folder.")
    return path


def shipped_model(method: str) -> Path:
    if not (SHIPPED / method).is_dir():
        raise InputError(
            f"No model is shipped for the {method} method. Train one from scratch with "
            f"`wholeheart train --method {method}`, and give it with --model."
        )
    return SHIPPED / method
