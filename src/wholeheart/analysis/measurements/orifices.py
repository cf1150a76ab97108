"""The outline of an opening between labels, in its own plane."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wholeheart.analysis.anatomy.contacts import Contact
from wholeheart.analysis.measurements import cross_sections as across
from wholeheart.analysis.measurements.cross_sections import RAYS, CrossSection
from wholeheart.core.vectors import unit
from wholeheart.core.volume import Grid, Volume

_PIXELS_PER_VOXEL = 3


def outline_of(parts: Sequence[Contact], grid: Grid) -> CrossSection:
    """The shadow that voxel faces cast along their mean direction, which has no staircase."""
    from scipy import ndimage
    from scipy.spatial import KDTree

    points = np.vstack([part.points for part in parts])
    faces = np.vstack([part.faces for part in parts])
    normal = unit(faces.sum(0))
    directions = across.directions_across(normal)
    plane = directions[[0, RAYS // 4]]
    centre = np.average(points, axis=0, weights=np.linalg.norm(faces, axis=1))
    flat = (points - centre) @ plane.T

    voxel = float(np.sqrt(np.linalg.norm(faces, axis=1).max()))
    pixel = voxel / _PIXELS_PER_VOXEL
    half = int(np.linalg.norm(flat, axis=1).max() / pixel) + 3 * _PIXELS_PER_VOXEL
    edges = (np.arange(-half, half + 2) - 0.5) * pixel
    shadow = np.histogramdd(flat, [edges, edges], weights=faces @ normal / pixel**2)[0]
    shadow = ndimage.gaussian_filter(shadow, 0.6 * _PIXELS_PER_VOXEL)

    steps = np.arange(0, half, 0.25)
    rays = half + (plane @ directions.T)[..., None] * steps
    covered = ndimage.map_coordinates(shadow, rays, order=1) > min(shadow.max(), 1) / 2
    radii = pixel * np.maximum((covered * steps).max(1) + 0.125, 1)
    area = float(faces.sum(0) @ normal)
    radii *= np.clip(np.sqrt(area / (np.pi * np.mean(radii**2))), 0.95, 1.15)  # As before the blur.
    rim = centre + radii[:, None] * directions
    # An annulus is a saddle, so each point of the rim takes the height of the faces beside it.
    nearest = KDTree(flat).query((rim - centre) @ plane.T, range(1, min(len(flat), 6) + 1))[1]
    heights = ((points - centre) @ normal)[nearest].mean(1)
    section = CrossSection(rim + heights[:, None] * normal, normal, area)
    # A face needs a voxel on each side, so on a slant the faces stop half a step short of the wall.
    halves = 500 * grid.voxel_ml * faces / (faces**2).sum(1, keepdims=True)
    short = abs(directions @ halves.T) @ abs(faces @ normal) / abs(faces @ normal).sum()
    return section.with_rim(section.rim + short[:, None] * directions)


def on_image_edges(section: CrossSection, image: Volume, scale: float) -> CrossSection:
    directions = across.directions_across(section.normal)
    shifts, shown = across.image_shifts(image, section.rim[None], directions[None], scale)
    rim = section.rim + shifts[0][:, None] * directions
    # A ray that stops at a leaflet, or runs on into a cleft, follows its neighbours.
    radii = ((rim - section.centre) * directions).sum(1)
    usual = np.median([np.roll(radii, step) for step in range(-2, 3)], axis=0)
    rim += (radii.clip(0.92 * usual, 1.08 * usual) - radii)[:, None] * directions
    return replace(section.with_rim(rim), on_image=bool(shown[0]))
