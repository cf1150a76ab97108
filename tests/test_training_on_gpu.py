"""These need a CUDA GPU."""

import numpy as np
import pytest
import torch

from wholeheart.training.networks.light_unet import LightUNet
from wholeheart.training.replay import Echo, Recorded

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no CUDA GPU.")
GPU = torch.device("cuda")


def test_a_recorded_step_gives_the_gradients_of_a_plain_one():
    torch.manual_seed(0)
    network = LightUNet((8, 16), outputs=3).to(GPU)
    weights = list(network.parameters())

    def step(batch):
        loss = network.at_points(*batch).square().mean()
        return loss.detach(), *torch.autograd.grad(loss, weights)

    recorded = Recorded(step)
    for number in range(12):
        side, is_training = (16, 24)[number % 2], number < 6
        network.train(is_training)
        images = 300 * torch.randn(2, 1, side, 16, 16, device=GPU)
        batch = images, torch.randint(16, (2, 500, 3), device=GPU)
        for found, expected in zip(recorded(batch, is_training), step(batch), strict=True):
            assert (found - expected).norm() <= 0.02 * expected.norm()
        with torch.no_grad():
            weights[0] += 0.1 * torch.randn_like(weights[0])


def test_each_echoed_batch_arrives_whole_and_at_most_twice():
    class Counting:
        drawn = 0

        def batch(self, rng, progress, device):
            self.drawn += 1
            return (torch.ones(1 << 24, device=device).cumsum(0).clamp(max=1) * self.drawn,)

    echo = Echo(Counting(), GPU)
    ranges = [torch.stack(echo(None, 0, GPU)[0].aminmax()) for _ in range(200)]
    lowest, highest = torch.stack(ranges).T.long().cpu().numpy()
    assert np.array_equal(lowest, highest)
    assert np.bincount(lowest)[1:].min() == 1 and np.median(np.bincount(lowest)) == 2
    assert np.bincount(lowest).max() == 2
