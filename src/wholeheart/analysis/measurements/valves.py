"""The four annuli, each in its valve's own plane."""

import numpy as np

from wholeheart.analysis.anatomy.contacts import Contact
from wholeheart.analysis.measurements import cross_sections as across
from wholeheart.analysis.measurements.cross_sections import CrossSection
from wholeheart.analysis.measurements.measured_heart import (
    NO_CONTRAST,
    OUT_OF_VIEW,
    MeasuredHeart,
    UnmeasurableError,
    contacts_in,
)
from wholeheart.analysis.measurements.orifices import on_image_edges, outline_of
from wholeheart.core.structures import ATRIA, VENTRICLES, Label

# An inlet valve is named after its ventricle, whichever atrium it comes from.
VALVES = {"aortic": Label.Ao, "pulmonary": Label.PA, "mitral": Label.LV, "tricuspid": Label.RV}
_NOT_TWO_INLETS = {
    "common_valve": "One common valve lies between the atria and the ventricles.",
    "double_inlet": "Both inlets open into one ventricle, so they are not named after theirs.",
    "ambiguous": "One atrium has both inlets.",
}
_SLIVER = 0.1  # Of the valve's area: a smaller patch beside it is a slip of the outline.


def annulus(subject: MeasuredHeart, name: str) -> CrossSection:
    parts = subject.shared(orifice, name)
    section = outline_of(parts, subject.labels.grid)
    voxel = subject.labels.grid.spacing.min()
    beyond = section.rim + voxel * across.directions_across(section.normal)
    if subject.shows(beyond).mean() < 0.9:
        raise UnmeasurableError(OUT_OF_VIEW)
    if subject.lacks_contrast(np.vstack([part.points for part in parts])):
        raise UnmeasurableError(NO_CONTRAST)
    if subject.image is None:
        return section
    return on_image_edges(section, subject.image, subject.scale)


def orifice(subject: MeasuredHeart, name: str) -> list[Contact]:
    """The faces of one of `VALVES`, the largest patch first."""
    label = _beyond_valve(subject, VALVES[name])
    valve = subject.anatomy.valves[label.name]
    centre, radius = np.array(valve["position_mm"]), np.sqrt(valve["area_mm2"] / np.pi)
    near = subject.around(centre, 1.7 * radius + 2 * subject.labels.grid.spacing.max())
    # A valve that overrides the septum has a part in each ventricle.
    sides = VENTRICLES if valve["share"] < 1 else [Label[valve["ventricle"]]]
    patches = contacts_in(near, [(side, label) for side in sides])
    patches = [own for own in patches if np.linalg.norm(own.centre - centre) < 1.3 * radius]
    if not patches:
        raise UnmeasurableError("The labels meet there too raggedly to give it an outline.")
    patches.sort(key=lambda patch: -patch.area)
    subject.check_trusted(patches[0].first, label)
    return [own for own in patches if own.area >= _SLIVER * patches[0].area]


def _beyond_valve(subject: MeasuredHeart, label: Label) -> Label:
    """The artery itself, or the atrium that fills a ventricle."""
    valves = subject.anatomy.valves
    subject.check_trusted(label)  # Or a valve that is out of view would be called absent.
    if label not in VENTRICLES:
        if label.name not in valves:
            raise UnmeasurableError(f"No ventricle opens into {label.name}.")
        return label
    if reason := _NOT_TWO_INLETS.get(subject.anatomy.av_connection or ""):
        raise UnmeasurableError(reason)
    atria = [own for own in ATRIA if valves.get(own.name, {}).get("ventricle") == label.name]
    if len(atria) != 1:
        raise UnmeasurableError(f"No atrium has a valve of its own into {label.name}.")
    return atria[0]
