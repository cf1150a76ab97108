"""Metal in and beside the heart, told from undiluted contrast on its way in."""

from dataclasses import dataclass
from itertools import product

import cc3d
import numpy as np

from wholeheart.analysis.anatomy.sight import nearest_values
from wholeheart.core.notes import Note
from wholeheart.core.regions import box_of_all
from wholeheart.core.structures import (
    ARTERIES,
    CLASS_COUNT,
    USUAL_ATRIUM,
    VENTRICLES,
    Label,
    structure_named,
)
from wholeheart.core.volume import Volume

METAL = "metal"  # The code of its note.
_DENSE_HU = 2000  # Above bone and calcified plaque.
_CELL_MM = 4.0  # Dense voxels in neighbouring cells are one object.
_TOUCH_MM = 3.0
_LEAST_ML = 0.01
# So much in the heart or aorta is a valve or ring. Its streaks mislead the model; a clip's do not.
_BULKY_ML = 0.25
_MOST_POINTS = 2000
_BEYOND_INFLOW = [*VENTRICLES, Label.LA, Label.Myo]
_AROUND = np.array([step for step in product((-1, 0, 1), repeat=3) if np.abs(step).sum() <= 1])


@dataclass(frozen=True, eq=False)
class DenseObject:
    """`shares` says how much of it and its surroundings each label takes, by the label's value."""

    points: np.ndarray
    volume_ml: float
    shares: np.ndarray

    @property
    def could_be_contrast(self) -> bool:
        """In or by the caval veins, and neither in the heart beyond them nor inside an artery."""
        beyond, labelled = self.shares[_BEYOND_INFLOW].sum(), self.shares[1:].sum()
        return bool(beyond <= 0.05 * labelled and self.shares[list(ARTERIES)].sum() < 0.3)

    @property
    def is_bulky(self) -> bool:
        return bool(self.volume_ml * self.shares[1 : Label.PA].sum() >= _BULKY_ML)


def find_dense(
    labels: Volume, image: Volume, *, has_dense_inflow: bool
) -> tuple[list[DenseObject], list[DenseObject]]:
    """The metal that touches a label, and the undiluted contrast that does."""
    objects = [own for own in _dense_objects(labels, image) if own.shares[1:].any()]
    contrast = [own for own in objects if has_dense_inflow and own.could_be_contrast]
    return [own for own in objects if own not in contrast], contrast


def metal_notes(metal: list[DenseObject]) -> list[Note]:
    notes = []
    for is_bulky, effect in (
        (True, "Its streaks may have misled the model: check those outlines."),
        (False, "Check the outlines beside it."),
    ):
        touched = {
            USUAL_ATRIUM.get(label, label)
            for own in metal
            for label in Label
            if own.is_bulky == is_bulky and own.shares[label] > 0.02 * own.shares[1:].sum()
        }
        if names := tuple(label.name for label in sorted(touched)):
            words = ", ".join(structure_named(name).description.lower() for name in names)
            text = f"Metal, or something as dense, touches these: {words}. {effect}"
            notes.append(Note(METAL, text, names, is_doubt=is_bulky))
    return notes


def _dense_objects(labels: Volume, image: Volume) -> list[DenseObject]:
    dense = image.with_array(image.array >= _DENSE_HU).trimmed()
    if not dense.array.size:
        return []
    points = dense.grid.to_patient(np.argwhere(dense.array))
    cell_mm = max(_CELL_MM, dense.grid.spacing.max())
    cells = ((points - points.min(0)) // cell_mm).astype(int)
    filled = np.zeros(cells.max(0) + 1, bool)
    filled[*cells.T] = True
    numbers = cc3d.connected_components(filled)[*cells.T]
    objects = []
    rimmed = labels.crop(box_of_all([labels.part], labels.grid, margin=1))
    for number in np.flatnonzero(np.bincount(numbers) * dense.grid.voxel_ml >= _LEAST_ML):
        own = points[numbers == number]
        few = own[:: len(own) // _MOST_POINTS + 1]
        around = (few[:, None] + _TOUCH_MM * _AROUND).reshape(-1, 3)
        touched = nearest_values(rimmed, around)
        shares = np.bincount(touched, minlength=CLASS_COUNT) / len(around)
        objects.append(DenseObject(few, len(own) * dense.grid.voxel_ml, shares))
    return objects
