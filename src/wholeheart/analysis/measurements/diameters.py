"""The one table of diameters: where each is measured, and its norm."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from wholeheart.analysis.measurements.aorta import Aorta
from wholeheart.analysis.measurements.cross_sections import CrossSection
from wholeheart.analysis.measurements.measured_heart import MeasuredHeart, UnmeasurableError
from wholeheart.analysis.measurements.pulmonary import PulmonaryArteries
from wholeheart.analysis.measurements.valves import annulus
from wholeheart.core.structures import Label

NORM_SURFACES_M2 = (0.15, 2.0)
Finder = Callable[[MeasuredHeart], CrossSection]


@dataclass(frozen=True)
class Diameter:
    """`norm` is Pettersen et al. 2008's (J Am Soc Echocardiogr 21:922), from echocardiography.

    It holds the cubic in the body's surface that gives the mean of ln(cm), then its variance.
    """

    description: str
    find: Finder
    norm: tuple[float, float, float, float, float] | None = None

    def z_score(self, diameter_mm: float, surface_m2: float) -> float | None:
        """
        >>> round(DIAMETERS["aortic_annulus"].z_score(19.1, 1.0), 1)
        2.0
        """
        if self.norm is None:
            return None
        *cubic, variance = self.norm
        mean = np.polynomial.polynomial.polyval(surface_m2, cubic)
        return float((np.log(diameter_mm / 10) - mean) / np.sqrt(variance))


def _along(artery: type, label: Label, place: Callable[[Any], CrossSection]) -> Finder:
    def find(subject: MeasuredHeart) -> CrossSection:
        subject.check_trusted(label)
        return place(subject.shared(artery))

    return find


def _valve(name: str) -> Finder:
    return partial(annulus, name=name)


def _aortic_annulus(subject: MeasuredHeart) -> CrossSection:
    """No image shows where a model should end the ventricle, and it tends to do so too soon."""
    drawn = annulus(subject, "aortic")
    if subject.image is not None:
        with suppress(UnmeasurableError):
            return subject.shared(Aorta).base_of_sinuses() or drawn
    return drawn


_aorta = partial(_along, Aorta, Label.Ao)
_pulmonary = partial(_along, PulmonaryArteries, Label.PA)

DIAMETERS = {
    "aortic_annulus": Diameter(
        "Aortic annulus", _aortic_annulus, (-0.874, 2.708, -1.841, 0.452, 0.010)
    ),
    "aortic_sinuses": Diameter(
        "Aortic sinuses", _aorta(Aorta.sinuses), (-0.500, 2.537, -1.707, 0.420, 0.012)
    ),
    "sinotubular_junction": Diameter(
        "Sinotubular junction",
        _aorta(Aorta.sinotubular_junction),
        (-0.759, 2.643, -1.797, 0.442, 0.018),
    ),
    "ascending_aorta": Diameter("Ascending aorta", _aorta(Aorta.ascending)),
    "transverse_arch": Diameter(
        "Transverse arch", _aorta(Aorta.transverse_arch), (-0.790, 3.020, -2.484, 0.712, 0.023)
    ),
    "isthmus": Diameter("Isthmus", _aorta(Aorta.isthmus), (-1.072, 2.539, -1.627, 0.368, 0.027)),
    "descending_aorta": Diameter(
        "Descending aorta", _aorta(Aorta.descending), (-0.922, 2.100, -1.411, 0.371, 0.018)
    ),
    "pulmonary_annulus": Diameter(
        "Pulmonary annulus", _valve("pulmonary"), (-0.761, 2.774, -1.808, 0.436, 0.023)
    ),
    "main_pa": Diameter(
        "Main pulmonary artery",
        _pulmonary(PulmonaryArteries.trunk),
        (-0.707, 2.746, -1.807, 0.424, 0.024),
    ),
    "right_pa": Diameter(
        "Right pulmonary artery",
        _pulmonary(PulmonaryArteries.right),
        (-1.360, 3.394, -2.508, 0.660, 0.027),
    ),
    "left_pa": Diameter(
        "Left pulmonary artery",
        _pulmonary(PulmonaryArteries.left),
        (-1.348, 2.884, -1.954, 0.466, 0.028),
    ),
    "mitral_annulus": Diameter(
        "Mitral annulus", _valve("mitral"), (-0.271, 2.446, -1.700, 0.425, 0.022)
    ),
    "tricuspid_annulus": Diameter(
        "Tricuspid annulus", _valve("tricuspid"), (-0.164, 2.341, -1.596, 0.387, 0.036)
    ),
}
