"""Tasks for the 3D networks."""

from math import prod

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from wholeheart.core.structures import HEART
from wholeheart.methods.inference.framing import (
    CUBE_OFFSET_MM,
    CUBE_SIDE,
    CUBE_SPACING_MM,
    positions,
)
from wholeheart.training.decoys import draw_decoy
from wholeheart.training.losses import marginal, mask_loss
from wholeheart.training.networks.light_unet import LightUNet
from wholeheart.training.networks.parts import Network
from wholeheart.training.networks.segcnn import SegCNN
from wholeheart.training.subjects import Subject, Viewport
from wholeheart.training.tasks import Batch, Task, joined
from wholeheart.training.tensors import Random, generator, jitter, send

_PAPER_WIDTHS = (32, 64, 128, 256)


class Locating(Task):
    """Find the heart in a whole scan at low resolution."""

    def network(self) -> Network:
        return LightUNet((16, 24, 48, 64), outputs=1)

    def batch(self, rng: Random, progress: float, device: torch.device) -> Batch:
        return joined([self._draw(rng, device) for _ in range(2)])

    def loss(self, network: Network, batch: Batch) -> Tensor:
        images, points, heart = batch
        logits = network.at_points(images, points).flatten().float()
        if self.model.as_published:
            return self.label_loss(torch.stack([0 * logits, logits], 1), heart.long())
        return mask_loss(logits, heart)

    def view(self, subject: Subject, rng: Random) -> Viewport:
        spacing = np.full(3, subject.framing.search_voxel * jitter(rng, 0.15))
        return subject.view((48, 48, 48), spacing, rng.normal(0, (10, 6, 6)) * spacing, rng)

    def _draw(self, rng: Random, device: torch.device) -> Batch:
        subject = self.pick(rng)
        view = self.view(subject, rng)
        if rng.random() < 0.1:
            scene = draw_decoy(view.shape, np.full(3, 240 / view.shape[0]), rng, device)
        else:
            scene = subject.draw(view, rng, device)
            if rng.random() < 0.12:  # Only the neck or only the abdomen.
                edge = view.slice_at(reach := rng.choice([-1, 1]) * rng.uniform(55, 80))
                scene.hide(slice(edge) if reach > 0 else slice(edge, None))
        heart = scene.masks[HEART.name]
        points = choose_points(heart | (scene.labels > 0) | self.model.as_published, 4000, rng)
        return scene.hu[None, None], points.T[None], heart[tuple(points)]


class RegionOfInterest(Locating):
    """The same, with the whole scan squeezed into a cube."""

    def network(self) -> Network:
        return self.plain_unet(3, _PAPER_WIDTHS, 1) if self.is_paper_size else super().network()

    def view(self, subject: Subject, rng: Random) -> Viewport:
        cube = subject.framing.cubes[rng.integers(len(subject.framing.cubes))]
        spacing = cube.spacing * np.exp(rng.normal(0, 0.1, 3))
        return Viewport(cube.shape, spacing, cube.centre + rng.normal(0, 3, 3))


class FineLabelling(Task):
    """Label every structure, on a grid scaled to the heart."""

    def network(self) -> Network:
        return LightUNet(self.capacity.widths, self.model.channel_count, extra_inputs=3)

    def batch(self, rng: Random, progress: float, device: torch.device) -> Batch:
        shapes = self.capacity.shapes
        shape = tuple(rng.permutation(shapes[int(progress * len(shapes))]).tolist())
        subjects = [self.pick(rng) for _ in range(self.capacity.patches)]
        patches = [self._draw(own, self.view(own, shape, rng), rng, device) for own in subjects]
        return *joined(patches), *self.known(subjects, device)

    def loss(self, network: Network, batch: Batch) -> Tensor:
        inputs, points, labels, masks, *known = batch
        for_labels, for_masks = marginal(network.at_points(inputs, points).float(), masks, *known)
        loss = self.label_loss(for_labels, labels.flatten())
        masks, heart = masks.flatten(0, 1), self.model.masks.index(HEART.name)
        if self.model.own:  # So that many small masks do not outweigh the whole heart.
            loss = loss + mask_loss(for_masks[:, heart], masks[:, heart])
        return loss + mask_loss(for_masks, masks)

    def view(self, subject: Subject, shape: tuple[int, ...], rng: Random) -> Viewport:
        offset = rng.normal((14, 10, -4), (52, 36, 36) if rng.random() < 0.25 else (24, 14, 14))
        return subject.view(shape, np.full(3, subject.framing.fine_voxel), offset, rng)

    def _draw(self, subject: Subject, view: Viewport, rng: Random, device: torch.device) -> Batch:
        # The locating network misjudges a heart's size and centre a little.
        true_view = Viewport(view.shape, view.spacing * jitter(rng, 0.073), view.centre)
        guess = view.centre + rng.normal(0, (6, 4, 4)) / view.spacing
        scene = subject.draw(true_view, rng, device)
        axes = (send(axis, device) for axis in positions(view.shape, guess, view.spacing[0]))
        inputs = torch.stack([scene.hu, *(axis.expand_as(scene.hu) for axis in axes)])

        masks = scene.stacked(self.model.masks)
        small = scene.stacked(self.model.own).any(-1) if self.model.own else None
        count = max(12_000, prod(view.shape) // 32)
        wanted = masks.any(-1) | (scene.labels > 0) | self.model.as_published
        points = choose_points(wanted, count, rng, small)
        labels, masks = scene.labels[tuple(points)], masks[tuple(points)]
        return inputs[None], points.T[None], labels[None], masks[None]


class Chambers(FineLabelling):
    """The same, with the region of interest resized to a cube."""

    def network(self) -> Network:
        if self.is_paper_size:
            return self.plain_unet(3, _PAPER_WIDTHS, self.model.channel_count, inputs=4)
        return super().network()

    def view(self, subject: Subject, shape: tuple[int, ...], rng: Random) -> Viewport:
        centre = CUBE_SIDE / 2 - rng.normal(np.array(CUBE_OFFSET_MM[::-1]) / CUBE_SPACING_MM, 2)
        return Viewport((CUBE_SIDE,) * 3, np.full(3, CUBE_SPACING_MM), centre)


class Configuration(Chambers):
    """Seg-CNN's second network, on the same region and voxels as the `graph` method's."""

    def network(self) -> Network:
        outputs = self.model.channel_count
        if self.is_paper_size:
            return SegCNN(self.plain_unet(3, (64, 128, 256, 512), outputs), outputs, 64)
        return SegCNN(LightUNet(self.capacity.widths, outputs), outputs, 16)


def choose_points(wanted: Tensor, count: int, rng: Random, small: Tensor | None = None) -> Tensor:
    """(3, count) voxels to score: mostly in and around the mask `wanted`, and most near `small`."""

    def near(mask: Tensor) -> Tensor:
        cells = functional.avg_pool3d(mask[None].float(), 4)
        return functional.max_pool3d(cells, 3, 1, 1).flatten() > 0

    chances = (0.25 + 0.75 * near(wanted) + (0 if small is None else 6 * near(small))).cumsum(0)
    draws = torch.rand(4, count, generator=generator(rng, wanted.device), device=wanted.device)
    cells = torch.searchsorted(chances, draws[3] * chances[-1])
    rows, columns = (length // 4 for length in wanted.shape[1:])
    corners = torch.stack([cells // (rows * columns), cells // columns % rows, cells % columns])
    return 4 * corners + (4 * draws[:3]).long()
