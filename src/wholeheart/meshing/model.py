"""A finished model: its solid, its structures, and what was done to make them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wholeheart.core.masks import grown
from wholeheart.core.notes import Note, Noted
from wholeheart.core.threads import usable_cores
from wholeheart.core.volume import Volume
from wholeheart.io.mesh import Mesh, Part
from wholeheart.meshing.contacts import ContactPatch
from wholeheart.meshing.legend import Legend
from wholeheart.meshing.openings import Openings
from wholeheart.meshing.pieces import Piece
from wholeheart.meshing.solids import Solid

FORMAT = 1


@dataclass(frozen=True)
class HeartModel(Noted):
    """`labels` holds what `solid` was built from. Both are in the patient's millimetres."""

    kind: str
    scale: float
    wall_mm: float | None
    legend: Legend
    labels: Volume
    error_mm: float
    solid: Solid
    unscaled_halves: list[Mesh]
    unscaled_structures: dict[int, Mesh]
    strays: list[tuple[int, Piece]]
    openings: Openings
    label_notes: list[Note]  # Those of the result that it was made from.

    @cached_property
    def mesh(self) -> Mesh:
        """The one solid, scaled."""
        return self.solid.mesh.scaled(self.scale)

    @cached_property
    def halves(self) -> dict[str, Mesh]:
        """Of a split model, scaled: the one with the pegs, then the one with their sockets."""
        names = (f"{self.kind}-pegs", f"{self.kind}-sockets")
        return {
            n: half.scaled(self.scale) for n, half in zip(names, self.unscaled_halves, strict=False)
        }

    @cached_property
    def structures(self) -> dict[str, Part]:
        """Each structure's own closed surface, scaled."""
        parts = (
            self._part(k, mesh.scaled(self.scale)) for k, mesh in self.unscaled_structures.items()
        )
        return {part.name: part for part in parts}

    def face_labels(self, mesh: Mesh) -> np.ndarray:
        """For each face of the scaled solid or of a half, the nearest label."""
        tree, labels = self._skin
        middles = mesh.vertices[mesh.faces].mean(1) / self.scale
        return labels[tree.query(middles, eps=0.2, workers=usable_cores())[1]]

    @cached_property
    def _skin(self) -> tuple[Any, np.ndarray]:
        from scipy.spatial import KDTree

        mask = self.labels.array > 0
        skin = mask & grown(~mask)
        points = self.labels.grid.to_patient(np.argwhere(skin))
        return KDTree(points, balanced_tree=False), self.labels.array[skin]

    def in_colour(self, mesh: Mesh) -> list[Part]:
        """The scaled solid or a half, divided among its structures."""
        labels = self.face_labels(mesh)
        return [self._part(k, mesh.patch(labels == k)) for k in np.unique(labels).tolist()]

    @cached_property
    def scene(self) -> list[Part]:
        """For viewing: a cast's structures, or a shell divided among its structures."""
        if self.kind == "shell":
            return self.in_colour(self.mesh)
        names = {
            self.legend.names[label] for label in np.unique(self.labels.array).tolist() if label
        }
        return [part for name, part in self.structures.items() if name in names]

    def _part(self, label: int, mesh: Mesh) -> Part:
        return Part(self.legend.names[label], self.legend.colours[label], mesh)

    @property
    def notes(self) -> list[Note]:  # type: ignore[override]
        notes = [*self._undetermined(), *self.label_notes]
        if names := self.openings.by_person:
            text = f"The model follows what a person drew or decided: {', '.join(names)}."
            notes.append(Note("by_person", text))
        for name in self.openings.unplaced:
            text = f"The labels show no opening for {name}, so the model has none. Draw it in them."
            notes.append(Note("unplaced_finding", text))
        if dropped := self._dropped():
            total = sum(speck["volume_ml"] for speck in dropped)
            text = f"Loose pieces dropped: {len(dropped)}, {total:.3f} ml. See {self.kind}.json."
            notes.append(Note("specks", text))
        if count := len(self.solid.struts):
            notes.append(Note("struts", f"Struts, which are not anatomy: {count}."))
        if cavities := [own.volume_ml for own in self.solid.sealed]:
            text = (
                f"Cavities with no opening: {len(cavities)}, {sum(cavities):.2f} ml in all. "
                "Use --cut or --split to drain them."
            )
            notes.append(Note("cavity", text))
        return notes

    def _undetermined(self) -> list[Note]:
        notes = []
        for finding, patch in self.openings.undetermined.items():
            one, other = (self.legend.names[label] for label in patch.labels)
            text = (
                f"{one} touches {other} over {patch.area_mm2:.0f} mm2, but {finding} is "
                f"undetermined, so the model has a wall there. To open it, pass --join "
                f"{one}-{other}, or record it in the result with `anatomy --confirm {finding}`."
            )
            notes.append(Note("undetermined_contact", text, (one, other)))
        return notes

    def to_dict(self) -> dict[str, Any]:
        """The contents of `cast.json` or `shell.json`."""
        return {
            "format": FORMAT,
            "kind": self.kind,
            "scale": self.scale,
            "wall_mm": self.wall_mm,
            "error_mm": self.error_mm,
            "size_mm": _rounded(np.ptp(self.mesh.bounds, axis=0)),
            "volume_ml": round(self.mesh.volume_ml, 3),
            "structures": list(self.structures),
            "dropped": self._dropped(),
            "struts": [_rounded(ends) for ends in self.solid.struts],
            "open_ends": [
                {
                    "name": self.legend.names[end.label],
                    "diameter_mm": round(end.diameter_mm, 1),
                    "position_mm": _rounded(end.plane.point),
                    "direction": end.plane.normal.round(3).tolist(),
                }
                for end in self.solid.ends
            ],
            "open_contacts": list(map(self._describe, self.openings.open)),
            "closed_contacts": list(map(self._describe, self.openings.closed)),
            **self.notes_to_dict(),
        }

    def _dropped(self) -> list[dict[str, Any]]:
        named = [(self.legend.names[label], piece) for label, piece in self.strays]
        named += [(f"the {self.kind}", piece) for piece in self.solid.crumbs]
        return [
            {
                "name": name,
                "volume_ml": round(float(piece.volume_ml), 5),
                "position_mm": _rounded(piece.skin.mean(0)),
            }
            for name, piece in named
        ]

    def _describe(self, contact: ContactPatch) -> dict[str, Any]:
        return {
            "between": [self.legend.names[label] for label in contact.labels],
            "area_mm2": round(contact.area_mm2, 1),
            "position_mm": _rounded(contact.points.mean(0)),
        }


def _rounded(millimetres: np.ndarray) -> list[Any]:
    return millimetres.round(1).tolist()
