"""The usual courses of each lung's arteries, veins and bronchi, out to its segments.

Points are (up, back, outward) in an adult's millimetres. On the right they are from where the
truncus anterior leaves the artery, and on the left from where the artery crosses the bronchus.
"""

from dataclasses import dataclass

Course = tuple[tuple[int, int, int], ...]
FISSURE = ((-112, -12, 38, 138), (-31, 14, 75, 120))  # Heights, and how far back it lies at each.


@dataclass(frozen=True)
class Hilum:
    """Each course starts from the nearest one before it, but the two veins from the atrium."""

    arteries: tuple[Course, ...]
    segmental_arteries: tuple[Course, ...]
    veins: tuple[Course, Course]
    segmental_veins: tuple[Course, ...]
    bronchi: tuple[Course, ...]


RIGHT = Hilum(
    arteries=(
        ((0, 0, 0), (-5, 4, 13), (-16, 12, 22), (-34, 20, 25), (-44, 26, 26)),
        ((5, -1, 3), (15, -2, 10)),  # The truncus anterior, in front of the upper bronchus.
    ),
    segmental_arteries=(
        ((26, 1, 12), (55, 6, 18)),  # Upper lobe.
        ((22, 6, 17), (38, 26, 30)),
        ((16, -12, 18), (20, -38, 34)),
        ((2, 11, 27), (14, 20, 50)),
        ((-21, 2, 30), (-32, -12, 55)),  # Middle lobe.
        ((-24, -2, 24), (-40, -32, 36)),
        ((-15, 24, 23), (-8, 48, 24)),  # Lower lobe.
        ((-46, 19, 18), (-70, 22, 12)),
        ((-42, 16, 34), (-68, 6, 52)),
        ((-52, 28, 33), (-76, 38, 52)),
        ((-54, 33, 24), (-80, 54, 22)),
    ),
    veins=(((-17, -10, 10), (-4, -12, 18)), ((-40, 20, 0), (-44, 28, 10))),
    segmental_veins=(
        ((14, -14, 14), (48, -12, 14)),  # Upper lobe.
        ((6, -1, 28), (18, 12, 30), (46, 16, 34)),
        ((15, 20, 28), (18, 44, 30)),
        ((0, -24, 26), (2, -50, 40)),
        ((3, -4, 37), (6, -4, 62)),
        ((-27, -12, 18), (-36, -10, 34), (-48, -6, 60)),  # Middle lobe.
        ((-36, -22, 24), (-52, -44, 34)),
        ((-34, 38, 10), (-24, 56, 20)),  # Lower lobe.
        ((-34, 37, 24), (-28, 40, 48)),
        ((-53, 24, 20), (-57, 21, 38), (-66, 20, 62)),
        ((-62, 10, 29), (-76, -4, 42)),
        ((-58, 35, 14), (-72, 40, 34), (-86, 46, 40)),
        ((-63, 41, 8), (-84, 54, 8)),
    ),
    bronchi=(
        ((7, 16, -8), (-10, 18, 3), (-24, 18, 10), (-38, 20, 14)),
        ((10, 14, -2), (12, 12, 16)),
        ((-26, 12, 13), (-29, 4, 20)),
    ),
)
LEFT = Hilum(
    arteries=(((0, 0, 0), (-5, 11, 7), (-17, 16, 13), (-34, 17, 19), (-44, 20, 21)),),
    segmental_arteries=(
        ((7, -6, 11), (16, -32, 28)),  # Upper lobe.
        ((14, 2, 8), (45, 0, 14)),
        ((10, 11, 11), (34, 22, 22)),
        ((-2, 12, 20), (8, 14, 46)),
        ((-21, 9, 26), (-26, -14, 52)),  # Lingula.
        ((-29, 9, 28), (-48, -12, 52)),
        ((-9, 25, 11), (-2, 44, 16)),  # Lower lobe.
        ((-42, 14, 30), (-68, 8, 52)),
        ((-53, 23, 28), (-78, 32, 46)),
        ((-54, 28, 19), (-80, 44, 18)),
    ),
    veins=(((-19, -12, 4), (-8, -13, 14)), ((-42, 6, -2), (-46, 15, 7))),
    segmental_veins=(
        ((8, -8, 20), (24, 4, 22), (48, 10, 24)),  # Upper lobe.
        ((12, -16, 13), (40, -16, 12)),
        ((-4, -24, 22), (0, -48, 34)),
        ((-6, -5, 30), (-4, 2, 56)),
        ((-24, -12, 24), (-38, -24, 50)),  # Lingula.
        ((-34, 26, 6), (-22, 42, 14)),  # Lower lobe.
        ((-34, 29, 22), (-28, 32, 46)),
        ((-55, 13, 20), (-58, 17, 36), (-68, 18, 58)),
        ((-60, 24, 12), (-74, 32, 30), (-88, 38, 36)),
        ((-64, 32, 7), (-86, 44, 8)),
    ),
    bronchi=(
        ((-12, 1, -9), (-19, 1, 6), (-32, 8, 7), (-42, 11, 13)),
        ((-17, -1, 13), (-14, -2, 21), (-2, -2, 24)),
    ),
)
