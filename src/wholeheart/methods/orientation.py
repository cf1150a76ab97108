"""Check a header's orientation and spacing against the anatomy that the scan shows."""

from collections.abc import Iterable, Iterator
from itertools import permutations, product

import numpy as np

from wholeheart.core.errors import InputError
from wholeheart.core.notes import Note
from wholeheart.core.structures import Label
from wholeheart.core.volume import Volume
from wholeheart.io.image_files import orientation_of
from wholeheart.io.scan import Scan
from wholeheart.methods.pose import SURE_LOGIT, Pose

_SURE_CONFIDENCE = 0.89  # As `SURE_LOGIT`. See benchmarks/orientation.py.
_CLEARLY_BETTER = 1.15
_BEST_CONFIDENCE = 0.95
_ROLLS_DEGREES = (30, -30, 60, -60)  # The networks allow for the 15 degrees that may be left.
_STRETCHES = (2, 3, 5, 1 / 2, 1 / 3)
# A heart's height over its width. Real ones, congenital included, have from 0.53 to 1.26.
_FLATTEST, _FLAT, _TALLEST = 0.5, 0.66, 1.42
_WIDTH_OVER_DEPTH = (0.7, 2.1)  # Real ones have from 0.94 to 1.85.
_MIRROR = np.diag([-1, 1, 1])


def check_orientation(scan: Scan, stated: Pose) -> tuple[Pose, list[Note]]:
    """The pose in which the patient lies face up.

    Refuses a scan that is clearly a chest only in another orientation than its header's.
    """
    if stated.sure_site:  # The method needs that look anyway.
        return stated, []
    if stated.logit >= SURE_LOGIT or stated.confidence >= _SURE_CONFIDENCE:
        return stated, []
    least = _CLEARLY_BETTER * stated.fit
    rolled = _best((stated.then(_roll(degrees)) for degrees in _ROLLS_DEGREES), least)
    turned = _best(map(stated.then, _quarter_turns()), 0.97 * rolled.fit if rolled else least)
    if turned and turned.is_convincing:
        # A patient on their side, unless that makes a mirror image of them.
        if turned.matrix[2, 2] == 1 and turned.matrix[1, 1] == 0 and turned.is_apex_left:
            return turned, [_rolled_note(turned)]
        raise _wrong_orientation(scan, turned)
    if rolled and rolled.is_convincing:
        return rolled, [_rolled_note(rolled)]
    if turned is None or turned.confidence < _SURE_CONFIDENCE:
        return stated, []
    text = (
        "The scan shows too little to confirm its orientation, and looks a little more like a "
        f"chest with --orientation {_fitting(scan, turned)[0]}: check which way round it is."
    )
    return stated, [Note("orientation", text, is_doubt=True)]


def check_stretched(scan: Scan, stated: Pose) -> None:
    """Where no heart was found, refuse a scan that has one with its slices spaced otherwise."""
    best = _best((stated.then(np.diag([1, 1, factor])) for factor in _STRETCHES), SURE_LOGIT * 0.8)
    if best and best.confidence >= _SURE_CONFIDENCE:
        way = "farther apart" if best.matrix[2, 2] > 1 else "closer together"
        raise InputError(
            f"{scan.path} looks like a chest only with its slices much {way} than its header "
            f"says. {_spacing_advice(scan)}"
        )


def notes_on_proportions(scan: Scan, upright: Pose, heart: Volume) -> list[Note]:
    """Doubt the spacing that gives a whole `heart` a shape which no real one has."""
    points = heart.grid.to_patient(np.argwhere(heart.array)) @ upright.matrix.T
    width, depth, height = points.std(0)
    tallness = height / np.sqrt(width * depth)
    if tallness > _TALLEST:
        shape = "taller"
    elif tallness < _FLATTEST or (tallness < _FLAT and _fits_better_taller(upright)):
        shape = "flatter"
    elif not _WIDTH_OVER_DEPTH[0] < width / depth < _WIDTH_OVER_DEPTH[1]:
        shape = "wider" if width > depth else "narrower"
    else:
        return []
    text = (
        f"The heart is {shape} than real ones are, so the header's spacing is probably wrong, and "
        f"every size with it. {_spacing_advice(scan)}"
    )
    return [Note("odd_proportions", text, is_doubt=True)]


def notes_on_sides(scan: Scan, upright: Pose, chambers: Volume) -> list[Note]:
    """No anatomy tells situs inversus from a header that swaps left and right, as a file's may."""
    places = [np.argwhere(chambers.array == int(label)) for label in (Label.LV, Label.LA, Label.RA)]
    if scan.dicom or not all(map(len, places)):
        return []
    lv, la, ra = (upright.matrix[0] @ chambers.grid.to_patient(own.mean(0)) for own in places)
    if not lv < la < ra:
        return []
    other = orientation_of(_MIRROR @ scan.volume.grid.axes)
    text = (
        "The heart is a mirror image of the usual. If the patient's is not, the file's header has "
        f"left and right swapped: give --orientation {other}."
    )
    return [Note("mirror_image", text)]


def _fits_better_taller(pose: Pose) -> bool:
    return pose.then(np.diag([1, 1, 2])).fit > 1.3 * pose.fit


def _spacing_advice(scan: Scan) -> str:
    if scan.dicom:
        return "Check the pixel spacing and the slices' positions, and export it again."
    spacing = ",".join(f"{mm:.3g}" for mm in scan.volume.grid.spacing[::-1])
    return f"Give the true --spacing X,Y,Z in place of its {spacing}."


def _best(poses: Iterable[Pose], least: float) -> Pose | None:
    """The one that fits best, if better than `least`. The fine network runs only on contenders."""
    best = None
    for pose in sorted(poses, key=lambda pose: -pose.logit):
        if pose.logit * _BEST_CONFIDENCE > least and pose.fit > least:
            best, least = pose, pose.fit
    return best


def _quarter_turns() -> Iterator[np.ndarray]:
    """The 23 other ways to put a cube down. The networks cannot tell their mirror images apart."""
    for order, signs in product(permutations(range(3)), product((1, -1), repeat=3)):
        matrix = np.eye(3)[list(order)] * signs
        if np.linalg.det(matrix) > 0 and np.trace(matrix) < 3:
            yield matrix


def _roll(degrees: float) -> np.ndarray:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def _rolled_note(pose: Pose) -> Note:
    side = "left" if pose.matrix[0, 1] > 0 else "right"
    text = (
        f"By its header, the scan shows the patient rolled onto their {side} side. It was "
        "labelled as if they lay on their back."
    )
    return Note("rolled", text)


def _fitting(scan: Scan, pose: Pose) -> tuple[str, str]:
    """The orientation that puts the apex on the left, and its mirror image."""
    usual = pose.matrix if pose.is_apex_left else _MIRROR @ pose.matrix
    axes = usual @ scan.volume.grid.axes
    return orientation_of(axes), orientation_of(_MIRROR @ axes)


def _wrong_orientation(scan: Scan, pose: Pose) -> InputError:
    _, back, up = pose.matrix.diagonal()
    faults = {(1, -1): "upside down", (-1, 1): "back to front"}
    faults[-1, -1] = "upside down and back to front"
    usual, mirrored = _fitting(scan, pose)
    text = (
        f"The header of {scan.path} does not fit its anatomy: the body comes out "
        f"{faults.get((back, up), 'with its axes swapped')}. Give --orientation {usual}, or "
        f"{mirrored} if this patient's heart points to the right (dextrocardia)."
    )
    if scan.dicom:
        text += " For DICOM contours, correct the patient's position at the scanner instead."
    return InputError(text)
