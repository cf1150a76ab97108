"""How well a scan looks like a chest once it is turned, mirrored or stretched.

One shipped network knows hearts only as they lie in a body that is upright and face up. How sure
it is thus tells which way round a scan is.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wholeheart.core.errors import WholeheartError
from wholeheart.core.intensity import OUTSIDE_HU
from wholeheart.core.structures import ATRIA, HEART, VENTRICLES, is_any
from wholeheart.core.volume import Grid, Volume
from wholeheart.methods.inference.framing import SIZE_MULTIPLE, heart_scale
from wholeheart.methods.inference.model import UPRIGHT, Model
from wholeheart.methods.inference.outputs import best_of
from wholeheart.methods.locate import Body, Site, likeliest_heart, search_grid
from wholeheart.methods.prediction import probabilities

SURE_LOGIT = 8.8  # No scan that was turned any other way has come past it.
_CONVINCING_FIT = 5.0  # Heads, necks and abdomens stay under 4 however they are turned.
_SKETCH_VOXELS = 128
_GLANCE_MM, _GLANCE_VOXEL_MM = 72, 3.0  # Around an adult heart's centre: a cube of 48 voxels.


def transformed(volume: Volume, matrix: np.ndarray) -> Volume:
    """The same voxels, with their patient coordinates multiplied by `matrix`."""
    axes, origin = matrix @ volume.grid.axes, matrix @ volume.grid.affine[:3, 3]
    return Volume(volume.array, Grid.from_axes(volume.grid.shape, axes, origin))


def _sketch_of(scan: Volume) -> Volume:
    """Few enough of a scan's voxels to try many poses on."""
    strides = [max(length // _SKETCH_VOXELS, 1) for length in scan.grid.shape]
    sketch = scan.crop(tuple(slice(stride // 2, None, stride) for stride in strides))
    return sketch.with_array(np.ascontiguousarray(sketch.array))


@dataclass(frozen=True, eq=False)
class Pose:
    """A scan with its coordinates multiplied by `matrix`. Each network runs when it is needed."""

    matrix: np.ndarray
    scan: Volume
    sketch: Volume
    model: Model

    @classmethod
    def stated(cls, scan: Volume, model: Model) -> "Pose":
        """As the header has it. `model` is the shipped one of the fused method."""
        return cls(np.eye(3), scan, _sketch_of(scan), model)

    def then(self, matrix: np.ndarray) -> "Pose":
        return replace(self, matrix=matrix @ self.matrix)

    @property
    def logit(self) -> float:
        """How sure that network is of its heart: about 10 for a sound scan."""
        return self._located[1]

    @cached_property
    def sure_site(self) -> Site | None:
        """The heart, if a look at every voxel leaves no doubt. Poses are compared on the sketch."""
        site, logit = self._look_at(self.scan)
        return site if logit >= SURE_LOGIT else None

    @property
    def confidence(self) -> float:
        """The fine network's, lowered by the share of that heart which it does not find."""
        return self._glance[0]

    @property
    def fit(self) -> float:
        return self.logit * self.confidence

    @property
    def is_convincing(self) -> bool:
        return self.fit >= _CONVINCING_FIT

    @property
    def is_stated(self) -> bool:
        return np.array_equal(self.matrix, np.eye(3))

    @property
    def is_apex_left(self) -> bool:
        return self._glance[1] >= 0

    @cached_property
    def _located(self) -> tuple[Site | None, float]:
        return self._look_at(self.sketch)

    def _look_at(self, voxels: Volume) -> tuple[Site | None, float]:
        scan = transformed(voxels, self.matrix)
        try:
            image = scan.resample(search_grid(Body.of(scan)), OUTSIDE_HU)
        except WholeheartError:
            return None, 0.0
        return likeliest_heart(image, self.model.networks[UPRIGHT])

    @cached_property
    def _glance(self) -> tuple[float, float]:
        """The confidence, and how far the ventricles lie to the left of the atria."""
        if (site := self._located[0]) is None:
            return 0.0, 0.0
        scale = heart_scale(site.volume_ml)
        reach = site.centre + np.array([[-1], [1]]) * _GLANCE_MM * scale
        grid = Grid.covering(reach, _GLANCE_VOXEL_MM * scale, SIZE_MULTIPLE)
        image = transformed(self.scan, self.matrix).resample(grid, OUTSIDE_HU)
        scores, masks = probabilities(self.model, "fine", image, site)
        heart, labels = masks[HEART.name] > 0.5, best_of(scores)
        columns = [np.nonzero(is_any(labels, own) & heart)[2] for own in (VENTRICLES, ATRIA)]
        if not all(own.size for own in columns):
            return 0.0, 0.0
        found = min(heart.sum() * grid.voxel_ml / site.volume_ml, 1)
        return float(found * scores.max(0)[heart].mean()), columns[0].mean() - columns[1].mean()
