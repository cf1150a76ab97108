"""The coronary sinus and the appendage beside their model-labelled outlines in held-out chests.

WHOLEHEART_DATA=... python benchmarks/atrial.py [MODEL]
"""

import os
import sys
from pathlib import Path

import wholeheart
from wholeheart.analysis.metrics import dice
from wholeheart.core.regions import Region
from wholeheart.core.structures import ATRIAL
from wholeheart.io.label_maps import on_grid
from wholeheart.io.segment_files import read_segments

HELD_OUT = Path(__file__).parents[1] / "recipe" / "chests" / "held-out"

if __name__ == "__main__":
    model = wholeheart.Model.load(*sys.argv[1:])
    print("| chest | structure | Dice | ml | labelled, ml |\n|---|---|---|---|---|")
    for path in sorted(HELD_OUT.glob("*.seg.nrrd")):
        name, masks = path.name.removesuffix(".seg.nrrd"), read_segments(path)[0]
        scan = Path(os.environ["WHOLEHEART_DATA"], "chest", f"{name}.nii.gz")
        result = wholeheart.segment(scan, model=model, structures="atrial")
        grid = result.maps.grid
        for own in ATRIAL:
            labelled = Region.of(own, on_grid(masks[own], grid, path, pad=False), grid)
            score, ml = 0.0, 0.0
            if found := result.extras.get(own.name):
                pair = (each.mask.padded_to(grid).array for each in (found, labelled))
                score, ml = dice(*pair), found.volume_ml
            print(f"| {name} | `{own.name}` | {score:.2f} | {ml:.1f} | {labelled.volume_ml:.1f} |")
