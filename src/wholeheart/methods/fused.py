"""The default method: find the heart, then label it on a grid scaled to that heart."""

from wholeheart.analysis.scope import draws_blood
from wholeheart.inference.framing import SIZE_MULTIPLE, fine_spacing
from wholeheart.inference.model import Model
from wholeheart.methods.edges import fit_to_pool, pool_from_contrast
from wholeheart.methods.labelling import Labelling
from wholeheart.methods.locate import Site, locate
from wholeheart.methods.opinion import Opinion, ask
from wholeheart.volume import Grid, Volume


def fused(scan: Volume, model: Model) -> Labelling:
    opinion = look(scan, model)
    found = Labelling.of(opinion, scan.grid)
    if opinion.is_angiogram and draws_blood(model.description):
        fit_to_pool(found.labels, pool_from_contrast(opinion, scan))
    return found


def look(scan: Volume, model: Model) -> Opinion:
    """What the two networks make of the scan."""

    def frame(site: Site) -> Grid:
        return Grid.covering(site.reach(scan.grid), fine_spacing(site.volume_ml), SIZE_MULTIPLE)

    return ask(model, "fine", scan, locate(scan, model.networks["coarse"]), frame)
