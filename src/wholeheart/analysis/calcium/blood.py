"""What the blood says about a scan: whether it has contrast, and how noisy it is."""

import numpy as np

from wholeheart.analysis.calcium.agatston import THRESHOLD_HU
from wholeheart.core.errors import InputError
from wholeheart.core.structures import ARTERIES, CHAMBERS

_PLAIN_BLOOD_HU = 80  # Blood without contrast measures 30 to 60.
_FEWEST_VOXELS = 200
# Among a heart's million voxels, noise alone hardly ever goes further.
_SIGMAS = 5
_FAINTEST_WORTH_SCORING_HU = 300


def faintest_calcium(hu: np.ndarray, labels: np.ndarray) -> float:
    """The peak that a lesion needs to stand out from noise. Refuses contrast and heavy noise."""
    pools = [hu[labels == int(label)] for label in (*CHAMBERS, *ARTERIES)]
    # Calcium and whatever a label strays into move neither of these percentiles much.
    levels = [np.percentile(pool, (50, 84.13)) for pool in pools if len(pool) >= _FEWEST_VOXELS]
    if not levels:
        raise InputError("The heart's chambers were not found. Give a CT of the whole heart.")
    middle, upper = np.transpose(levels)
    if middle.max() > _PLAIN_BLOOD_HU:
        raise InputError(
            f"The scan has contrast: blood measures up to {middle.max():.0f} HU, and would be "
            "scored as calcium. Give a scan without contrast."
        )
    noise = (upper - middle).max()
    faintest = float(np.median(middle) + _SIGMAS * noise)
    if faintest > _FAINTEST_WORTH_SCORING_HU:
        raise InputError(
            f"The scan's noise ({noise:.0f} HU) would hide most calcium. Give a reconstruction "
            "with a smooth kernel."
        )
    return max(faintest, THRESHOLD_HU)
