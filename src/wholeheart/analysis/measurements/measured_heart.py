"""The heart that is being measured."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np

from wholeheart.analysis.anatomy.contacts import Borders, Contact
from wholeheart.analysis.anatomy.reading import Anatomy
from wholeheart.analysis.anatomy.walls import CONTRAST_HU
from wholeheart.core.intensity import in_view
from wholeheart.core.notes import Note, doubts_on
from wholeheart.core.structures import Label
from wholeheart.core.volume import Volume

Shared = TypeVar("Shared")

_FINEST_ADULT_MM = 1.0  # Finer label maps are thinned towards this.
NO_CONTRAST = "The scan has too little contrast there to show the blood's edge."
OUT_OF_VIEW = "The scan does not show the whole of it."


class UnmeasurableError(Exception):
    """Its message is the reason that stands in place of a number."""


class MeasuredHeart:
    """A label map with its veins apart or not, and the image and the reading if there are any."""

    def __init__(
        self,
        labels: Volume,
        image: Volume | None,
        anatomy: Anatomy | None,
        notes: Sequence[Note] = (),
    ) -> None:
        self.image = image and image.with_array(np.ascontiguousarray(image.array))
        self.notes, self.scan_grid = notes, labels.grid
        self._anatomy = anatomy
        self.every_voxel = labels.trimmed(margin=2)
        finest = _FINEST_ADULT_MM * (anatomy.scale if anatomy else 1)
        steps = np.maximum(finest // labels.grid.spacing, 1).astype(int)
        thinned = self.every_voxel.crop(tuple(slice(None, None, step) for step in steps))
        self.labels = thinned.with_array(np.ascontiguousarray(thinned.array))
        self._shared: dict[Hashable, Any] = {}

    @property
    def anatomy(self) -> Anatomy:
        if self._anatomy is None:
            raise UnmeasurableError(
                "Without contrast, or a model of all the blood pools, the labels show no true edge."
            )
        return self._anatomy

    @property
    def scale(self) -> float:
        """Lengths named `ADULT_MM` are multiplied by it."""
        return self.anatomy.scale

    def shared(self, make: Callable[..., Shared], *arguments: Hashable) -> Shared:
        """`make(self, *arguments)`, worked out once for all the measurements that need it."""
        if (make, arguments) not in self._shared:
            self._shared[make, arguments] = make(self, *arguments)
        return self._shared[make, arguments]

    def evidence_of(self, finding: str) -> list[dict[str, Any]]:
        """For each place where the reading affirms a finding."""
        if self._anatomy is None or not self._anatomy.findings.get(finding):
            return []
        evidence = self._anatomy.evidence[finding]
        # A person may confirm a defect where the reading found only a narrow contact.
        evidence = evidence | evidence.get("contact", {})
        return [evidence, *evidence.get("others", ())]

    def check_trusted(self, *labels: Label) -> None:
        if doubts := doubts_on(self.notes, *(label.name for label in labels)):
            raise UnmeasurableError(f"Its outline is in doubt. {doubts[0].text}")

    def shows(self, points: np.ndarray) -> np.ndarray:
        """Whether each point lies within the label map's grid and the scan's field of view."""
        index = self.scan_grid.to_index(points)
        shown = ((index > -0.01) & (index < np.subtract(self.scan_grid.shape, 0.99))).all(-1)
        if self.image is None:
            return np.asarray(shown)
        return shown & in_view(self.image.at(points))

    def lacks_contrast(self, points: np.ndarray) -> np.ndarray:
        """For each row of points in blood. Labels without an image are taken at their word."""
        if self.image is None:
            return np.zeros(points.shape[:-2], bool)
        return np.asarray(np.median(self.image.at(points), axis=-1) < CONTRAST_HU)

    def around(self, centre: np.ndarray, reach_mm: float) -> Volume:
        """The labels within `reach_mm` of a point."""
        cube = centre + reach_mm * (2 * np.indices((2, 2, 2)).reshape(3, -1).T - 1)
        return self.labels.crop(self.labels.grid.box_around(cube))


def contacts_in(labels: Volume, pairs: Sequence[tuple[Label, Label]]) -> list[Contact]:
    borders = Borders(labels, widest_mm=2 * labels.grid.spacing.max())
    return [contact for pair in pairs for contact in borders.contacts(*pair)]
