"""Seg-CNN (Payer et al. 2018): a U-Net, and a small network for where the labels lie."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

from wholeheart.training.networks.parts import Network, block, enlarge

_SHRINK = 4


class SegCNN(Network):
    """The logits are the product of both. As published, it is not told where the heart is."""

    dims, input_channels = 3, 4

    def __init__(self, local: Network, outputs: int, width: int) -> None:
        super().__init__()
        self.local = local
        widths = (outputs, width, width, width)
        self.spatial = nn.Sequential(*(block(3, *pair, kernel=5) for pair in pairwise(widths)))
        self.head = nn.Conv3d(width, outputs, 5, padding=2)
        if self.head.bias is not None:  # So it starts as the U-Net alone, which learns sooner.
            nn.init.constant_(self.head.bias, 4)

    def forward(self, inputs: Tensor) -> Tensor:
        local = self.local(inputs[:, :1]).tanh()
        spatial = self.head(self.spatial(functional.avg_pool3d(local, _SHRINK)))
        return local * enlarge(spatial, "trilinear", _SHRINK)
