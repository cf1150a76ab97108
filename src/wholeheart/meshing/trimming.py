"""Leave out what only clutters a model: the lungs' own vessels, and loose pieces."""

import cc3d
import numpy as np

from wholeheart.analysis.anatomy.reading import Anatomy
from wholeheart.analysis.measurements.pulmonary import way_to_fork
from wholeheart.core.atria import beyond_body
from wholeheart.core.masks import grown, reachable
from wholeheart.core.structures import ARTERIES, Label, is_any
from wholeheart.core.vectors import unit
from wholeheart.core.volume import Volume, bounding_box
from wholeheart.meshing.contacts import Stump, stumps_of
from wholeheart.meshing.legend import Legend
from wholeheart.meshing.pieces import Piece, pieces_of

# How far the vessels are kept. The right artery has further to go to its first branches.
_BEYOND_FORK_ADULT_MM, _FURTHER_RIGHT_ADULT_MM = 50.0, 7.0
_BESIDE_TRUNK_ADULT_MM, _BEYOND_ATRIUM_ADULT_MM = 30.0, 18.0
_OUTER_SHARE = 0.5  # Of that reach. Twigs go from there on, and so does whatever they held.
_LOOSE_SHARE = 1.6
_TWIG_ADULT_MM = 3.5
_SAMPLE_ADULT_MM = 2.0
# A loose piece stays if it holds this share of a label. An artery may truly be in pieces.
_OF_ARTERY, _OF_OTHER = 0.05, 0.3


def trim_lung_vessels(labels: Volume, anatomy: Anatomy) -> list[Stump]:
    """Cut the pulmonary arteries and veins back to their first branches."""
    if len(anatomy.valves) < 2:  # Part of a heart gives no measure of what is far from it.
        return []
    return [*_trim_arteries(labels, anatomy), *_trim_veins(labels, anatomy)]


def _trim_arteries(labels: Volume, anatomy: Anatomy) -> list[Stump]:
    if (trunk := way_to_fork(anatomy)) is None:
        return []
    near = labels.crop(bounding_box(labels.array == int(Label.PA), margin=3))
    points = near.grid.to_patient(np.argwhere(near.array == int(Label.PA)))
    left, right = (anatomy.vessels[side]["points_mm"][-1] for side in ("PA_left", "PA_right"))
    shift = _FURTHER_RIGHT_ADULT_MM * anatomy.scale * unit(np.subtract(right, left))
    reach = np.linalg.norm(points - trunk[-1] - shift, axis=1) / _BEYOND_FORK_ADULT_MM
    for point in trunk[:-1:6]:
        reach = np.minimum(reach, np.linalg.norm(points - point, axis=1) / _BESIDE_TRUNK_ADULT_MM)
    if anatomy.findings["glenn"]:  # A caval vein may be joined to either branch, far out.
        reach /= _LOOSE_SHARE
    return _cut_back(near, Label.PA, reach / anatomy.scale, anatomy.scale)


def _trim_veins(labels: Volume, anatomy: Anatomy) -> list[Stump]:
    near = labels.crop(bounding_box(is_any(labels.array, (Label.LA, Label.PV)), margin=3))
    veins = Label.PV if (near.array == int(Label.PV)).any() else Label.LA
    steps = np.maximum(_SAMPLE_ADULT_MM * anatomy.scale // labels.grid.spacing, 1).astype(int)
    sample = near.crop(tuple(slice(None, None, step) for step in steps))
    atrium = sample.with_array(sample.array == int(Label.LA))
    # The surgeon needs the whole of a vein that goes astray, and of a caval vein labelled LA.
    is_unusual = anatomy.findings["anomalous_pulmonary_veins"] or (
        veins == Label.LA and (anatomy.findings["common_atrium"] or anatomy.situs != "S")
    )
    if is_unusual or not atrium.array.any():
        return []
    points = near.grid.to_patient(np.argwhere(near.array == int(veins)))
    beyond = atrium.with_array(beyond_body(atrium)[0]).at(points)
    # Under the atrium's own label, the cut must spare its appendage.
    limit = _BEYOND_ATRIUM_ADULT_MM * anatomy.scale * (2 if veins == Label.LA else 1)
    return _cut_back(near, veins, beyond / limit, anatomy.scale)


def _cut_back(labels: Volume, vessel: Label, reach: np.ndarray, scale: float) -> list[Stump]:
    """Clear the voxels of `vessel` whose `reach` is over 1, and the twigs nearly as far."""
    from scipy import ndimage

    mask = labels.array == int(vessel)
    within, inner = np.zeros_like(mask), np.zeros_like(mask)
    within[mask], inner[mask] = reach <= 1, reach < _OUTER_SHARE
    sides = np.maximum(np.rint(0.7 * _TWIG_ADULT_MM * scale / labels.grid.spacing), 1).astype(int)
    stout = mask & grown(ndimage.grey_opening(mask, sides))
    kept = reachable(inner | (stout & within), inner)
    if vessel == Label.PA:  # An artery that is not joined to the other may begin far out.
        loose = cc3d.dust(mask & ~reachable(mask, inner), round(_OF_ARTERY * len(reach))) & stout
        within[mask] |= loose[mask] & (reach <= _LOOSE_SHARE)
        kept |= loose & within
    labels.array[mask & ~kept] = 0
    return stumps_of(labels.with_array(kept * np.uint8(vessel)), stout & ~within)


def drop_loose_blood(labels: Volume, legend: Legend) -> list[tuple[int, Piece]]:
    """Take out the loose pieces of blood that are no part of the heart, and give each its label."""
    blood = labels.array * is_any(labels.array, legend.blood)
    loose = pieces_of(labels.with_array(blood > 0))[1:]
    if not loose:
        return []
    totals, strays = np.bincount(blood[blood > 0], minlength=256).clip(1), []
    least = np.full(256, _OF_OTHER)
    least[[*ARTERIES, Label.SVC]] = _OF_ARTERY
    least[[Label.IVC, Label.PV]] = np.inf
    least[len(Label) + 1 :] = 0  # What a user drew is wanted.
    for piece in loose:
        counts = np.bincount(blood[piece.box][piece.mask], minlength=256)
        if piece.is_speck or not (counts / totals > least).any():
            strays.append((int(counts.argmax()), piece))
            piece.fill(labels.array, 0)
    return strays
