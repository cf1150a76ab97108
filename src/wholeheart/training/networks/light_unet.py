"""The U-Net of the `fused` method, and of the `graph` method's small size."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from wholeheart.training.networks.parts import (
    CONVOLUTIONS,
    SMOOTH_MODES,
    WINDOWS,
    Network,
    block,
    enlarge,
    windows,
)

_DETAIL = 16


class LightUNet(Network):
    """A U-Net that works at half resolution and below, with a light full-resolution head.

    The input is Hounsfield units, followed by `extra_inputs` smooth channels. The head treats
    each voxel alone, so training evaluates it at a few points and a step costs far less.
    """

    def __init__(
        self, widths: tuple[int, ...], outputs: int, extra_inputs: int = 0, dims: int = 3
    ) -> None:
        super().__init__()
        self.dims, self.input_channels = dims, 1 + extra_inputs
        first = widths[0]
        self.stem = block(dims, WINDOWS + extra_inputs, first, kernel=4, stride=2)
        self.encoders = nn.ModuleList([block(dims, first, first)])
        self.narrowers, self.decoders = nn.ModuleList(), nn.ModuleList()
        for upper, lower in pairwise(widths):
            down = block(dims, upper, lower, kernel=2, stride=2)
            self.encoders.append(
                nn.Sequential(down, block(dims, lower, lower), block(dims, lower, lower))
            )
            self.narrowers.append(block(dims, lower, upper, kernel=1))
            self.decoders.append(block(dims, upper, upper))
        self.coarse_head = CONVOLUTIONS[dims](first, _DETAIL + outputs, 1)
        self.detail = CONVOLUTIONS[dims](WINDOWS, _DETAIL, 3, padding=1)
        self.fine_head = CONVOLUTIONS[dims](_DETAIL, outputs, 1)

    def _features(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        image = windows(inputs[:, :1])
        features = torch.cat([image, inputs[:, 1:]], 1) if self.input_channels > 1 else image
        features = self.stem(features)
        skips = []
        for encoder in self.encoders:
            features = encoder(features)
            skips.append(features)
        for level in reversed(range(len(self.decoders))):
            features = enlarge(self.narrowers[level](features), "nearest") + skips[level]
            features = self.decoders[level](features)
        return image, self.coarse_head(features)

    def forward(self, inputs: Tensor) -> Tensor:
        """Logits for every voxel."""
        image, features = self._features(inputs)
        detail = enlarge(features[:, :_DETAIL], SMOOTH_MODES[self.dims]) + self.detail(image)
        return enlarge(features[:, _DETAIL:], SMOOTH_MODES[self.dims]) + self.fine_head(
            detail.relu()
        )

    def at_points(self, inputs: Tensor, points: Tensor) -> Tensor:
        """In 3D, what `forward` gives at `points` without working out the other voxels."""
        image, features = self._features(inputs)
        places = [(2 * points[..., axis] + 1) / image.shape[2 + axis] - 1 for axis in (2, 1, 0)]
        where = torch.stack(places, -1)[:, None, None]
        features = functional.grid_sample(
            features.float(), where, padding_mode="border", align_corners=False
        )[:, :, 0, 0].transpose(1, 2)

        padded = functional.pad(image, (1,) * 6).movedim(1, -1)
        _, slices, rows, columns, _ = padded.shape
        steps = torch.arange(3, device=points.device)
        cube = ((steps[:, None, None] * rows + steps[:, None]) * columns + steps).flatten()
        batch = torch.arange(len(points), device=points.device)[:, None]
        z, y, x = points.unbind(-1)
        corners = ((batch * slices + z) * rows + y) * columns + x
        around = padded.flatten(0, 3).index_select(0, (corners[..., None] + cube).flatten())
        kernel = self.detail.weight.permute(0, 2, 3, 4, 1).flatten(1)
        detail = functional.linear(around.view(*corners.shape, -1), kernel, self.detail.bias)
        detail = (features[..., :_DETAIL] + detail).relu()
        return features[..., _DETAIL:] + functional.linear(
            detail, self.fine_head.weight.flatten(1), self.fine_head.bias
        )
