"""How each of radiotherapy's structures is drawn on one result, or why it is left out."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from wholeheart.analysis.substructures import atrial, shapes, valves, vessels
from wholeheart.analysis.substructures.coronaries import WIDTH_MM, Artery, trace_coronaries
from wholeheart.analysis.substructures.segments import wall_segments
from wholeheart.analysis.substructures.sketch import USUAL_PARTNER, Sketch
from wholeheart.core.regions import Region, box_of_all, likely_part, regions_in
from wholeheart.core.structures import (
    AORTA,
    ATRIA,
    CHAMBERS,
    CORONARY_TREE,
    LABELLED,
    LABELLED_VEINS,
    ORGANS,
    SEGMENTS,
    Label,
    Structure,
    structure_named,
)
from wholeheart.core.volume import Volume
from wholeheart.results.result import Result

_AORTIC_ROOT_MM = 25.0  # At least.
_PROXIMAL_SHARES = {"A_Coronary_L": 1.0, "A_LAD": 1 / 5, "A_Coronary_R": 1 / 4}
_SHORTEST_SEPTUM_VOXELS = 30


class LeftOutError(Exception):
    """A structure does not apply to this heart. The message is a clause that says why."""


class Drawing:
    """Each structure is drawn once, when it is first asked for."""

    def __init__(self, result: Result) -> None:
        self._result, self._maps, self._grid = result, result.maps, result.maps.grid
        self._organs = {own.structure.name: own for own in self._maps.regions(ORGANS)}
        self._kept = result.provenance.not_to_draw & result.extras.keys()
        self._regions = {name: result.extras[name] for name in self._kept}
        self.nodes: dict[str, np.ndarray] = {}

    def region(self, own: Structure) -> Region:
        """As a person or a model drew it, if one did. Raises `LeftOutError`."""
        if own.name not in self._regions:
            if not (region := Region.of(own, self._mask(own), self._grid)):
                raise LeftOutError("no voxel of the scan falls in its place")
            region = replace(region, cut_off=region.cut_off or self._runs_out_of_view(own))
            self._regions[own.name] = region if own.group == "margins" else region.without_specks()
        return self._regions[own.name]

    @cached_property
    def sketch(self) -> Sketch:
        if not any(own.structure.map == "chambers" for own in self._organs.values()):
            raise LeftOutError("no chamber is labelled")
        provenance = self._result.provenance
        shows_blood = provenance.has_contrast and not provenance.walled
        return Sketch(self._maps, self._with_veins, shows_blood=shows_blood)

    @cached_property
    def arteries(self) -> dict[str, Artery]:
        self._check_usual(*USUAL_PARTNER)
        self._check_septum()
        is_ct = self._result.provenance.modality == "CT"
        hint = None if self.why_ignored(CORONARY_TREE) else self._result.hints[CORONARY_TREE]
        return trace_coronaries(self.sketch, self._result.image if is_ct else None, hint)

    def why_ignored(self, hint: str) -> str | None:
        """Why a model's hint is of no use in this heart, which must be connected as usual."""
        if hint not in self._result.hints:
            return "the model does not look for it"
        if not self.sketch.is_adult:
            return "the model learnt it only from adults, and this heart is smaller"
        if self.sketch.is_mirrored or self._anatomy.get("situs") in ("I", "A"):
            return "the model learnt it only from hearts of the usual arrangement"
        return None if self._result.hints[hint].array.size else "the model finds none"

    def _mask(self, own: Structure) -> Volume:
        if own.name in self._organs and not own.is_trimmed:
            return self._organs[own.name].mask
        match own.group:
            case "coronaries":
                return self._tube(self.arteries[own.name].line)
            case "valves":
                self._check_valves(pool := valves.VALVE_POOLS[own.name])
                return valves.valve(self._maps, self.sketch, pool)
            case "nodes":
                self.nodes[own.name] = centre = self._node(own.name)
                return shapes.ball(self._grid, centre, self.sketch.sized(valves.NODE_RADIUS_MM))
            case "base":
                return self._base()
            case "segments":
                return self._segments.with_array(self._segments.array == SEGMENTS.index(own) + 1)
            case "atrial":
                return self._atrial(own)
            case "margins":
                margin = self._result.provenance.contours.margins[own.made_from[0]]
                return shapes.expanded(self._grid, self._drawn(own.made_from[0]), margin)
        return self._vessel(own)

    def _runs_out_of_view(self, own: Structure) -> bool:
        """What runs along a ventricle that the scan cuts is partial, wherever it is drawn."""
        if own.group == "margins":
            return self.region(structure_named(own.made_from[0])).cut_off
        if own.group not in ("coronaries", "segments") or own.name == "A_Coronary_L":
            return False
        ventricle = "Ventricle_R" if own.name == "A_Coronary_R" else "Ventricle_L"
        return self._organs[ventricle].cut_off

    def _drawn(self, name: str) -> Volume:
        return self.region(structure_named(name)).mask

    def _tube(self, line: np.ndarray) -> Volume:
        return shapes.tube(self._grid, line, self.sketch.sized(WIDTH_MM))

    def _node(self, name: str) -> np.ndarray:
        if name == "CN_Atrioventricular":
            self._check_usual(Label.LV, Label.RV)
            return valves.atrioventricular_node(self.sketch)
        self._check_valves(Label.Ao)
        if self._anatomy.get("situs") == "A":
            raise LeftOutError("the atria's arrangement is ambiguous")
        if not (junction := self.sketch.contact(Label.SVC, Label.RA)):
            raise LeftOutError("no superior caval vein joins the right atrium")
        return valves.sinoatrial_node(self.sketch, junction.centre)

    def _atrial(self, own: Structure) -> Volume:
        if own.name in self._result.hints:
            self._check_usual(*USUAL_PARTNER)
            self._check_septum()
        if reason := self.why_ignored(own.name):
            raise LeftOutError(reason)
        found = atrial.opening_into(
            Label[own.made_from[0]], self._result.hints[own.name], self.sketch
        )
        if not found:
            raise LeftOutError("the model finds none")
        return likely_part(found, self._grid)

    def _base(self) -> Volume:
        lines = {name: self.arteries[name].first(share) for name, share in _PROXIMAL_SHARES.items()}
        parts = [
            shapes.part_of(self._grid, self._drawn(name), line)
            if name in self._kept
            else self._tube(line)
            for name, line in lines.items()
        ]
        # The aortic root reaches just past the higher of the arteries' origins.
        origins = np.array([lines[name][0] for name in ("A_Coronary_L", "A_Coronary_R")])
        above = (origins - self.sketch.valves[Label.Ao].centre) @ self.sketch.outflow(Label.Ao)
        length = max(above.max() + self.sketch.sized(WIDTH_MM), self.sketch.sized(_AORTIC_ROOT_MM))
        parts += [valves.root(self._maps, self.sketch, Label.Ao, length), self._drawn("Atrium_R")]
        if Label.SVC in self._veins:
            parts.append(vessels.between(self._drawn("V_Venacava_S"), *self._heart_extent))
        return shapes.union(self._grid, parts)

    @cached_property
    def _segments(self) -> Volume:
        self._check_usual(Label.LV, Label.RV)
        if not self._maps.regions([structure_named(Label.Myo.name)]):
            raise LeftOutError("no myocardium is labelled")
        self._check_septum()
        return wall_segments(self._maps, self.sketch, self._organs["Ventricle_L"].mask)

    def _vessel(self, own: Structure) -> Volume:
        label = Label[own.made_from[0]] if own.made_from else None
        found = self._organs.get(AORTA.name) if label == Label.Ao else self._veins.get(label or 0)
        if not found:
            raise LeftOutError(_missing(structure_named(label.name) if label else own))
        if own.name == "A_Aorta_Asc":
            self._check_valves(Label.Ao)
            valve = self.sketch.valves[Label.Ao].centre
            return vessels.ascending_aorta(self._drawn(AORTA.name), valve, self.sketch.scale)
        if label == Label.PV:
            return found.mask
        return vessels.between(found.mask, self._heart_extent[0], self._arch_top)

    @cached_property
    def _with_veins(self) -> Volume:
        return vessels.with_veins_apart(self._maps)

    @cached_property
    def _veins(self) -> dict[int, Region]:
        atria = [own.mask for own in self._maps.regions(LABELLED[label - 1] for label in ATRIA)]
        near = self._with_veins.crop(box_of_all(atria, self._grid)) if atria else self._with_veins
        found = regions_in(near, LABELLED_VEINS, self._grid)
        return {own.structure.label: own for own in found}

    @cached_property
    def _heart_extent(self) -> tuple[float, float]:
        """Of the chambers too, for a model that does not draw the whole heart."""
        parts = (own for own in self._organs.values() if own.structure.map != "labels")
        ends = [end for own in parts for end in vessels.extent(own.mask)]
        return min(ends, default=-np.inf), max(ends, default=np.inf)

    @cached_property
    def _arch_top(self) -> float:
        aorta = self._organs.get(AORTA.name)
        return vessels.arch_top(aorta.mask, self._heart_extent[1]) if aorta else np.inf

    @property
    def _anatomy(self) -> dict:
        return self._result.sections.get("anatomy", {})

    def _check_valves(self, *pools: Label) -> None:
        for pool in pools:
            if pool not in self.sketch.valves:
                own = structure_named(pool.name)
                if not self._maps.regions([own]):
                    raise LeftOutError(_missing(own))
                source = "atrium" if pool in CHAMBERS else "ventricle"
                raise LeftOutError(f"no {source} opens into the {own.description.lower()}")

    def _check_usual(self, *pools: Label) -> None:
        """The courses and places that are drawn here are those of a usual heart."""
        self._check_valves(*pools)
        fields = ["av_connection", *(["va_connection"] if Label.Ao in pools else [])]
        if (
            any(self.sketch.valves[pool].first != USUAL_PARTNER[pool] for pool in pools)
            or any(self._anatomy.get(field) not in (None, "concordant") for field in fields)
            or (self._anatomy.get("situs"), self._anatomy.get("loop")) in (("S", "L"), ("I", "D"))
        ):
            raise LeftOutError("the heart's connections are not the usual ones")
        if len(self.sketch.chamber_points) < len(CHAMBERS):
            raise LeftOutError("there are not four chambers")

    def _check_septum(self) -> None:
        if len(self.sketch.septum) < _SHORTEST_SEPTUM_VOXELS:
            raise LeftOutError("no wall between the ventricles is labelled")


def _missing(own: Structure) -> str:
    return f"no {own.description.lower()} is labelled"
