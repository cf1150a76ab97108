"""What a result will need later, done while the calling thread would only wait for native code.

They are imports, which hold the interpreter's lock, and are not safe beside others of their kind.
"""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from copy import copy
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import TypeVar

import numpy as np

from wholeheart.core.threads import usable_cores
from wholeheart.io.pages import compiled
from wholeheart.methods.inference.model import Model
from wholeheart.methods.inference.runtime import Network
from wholeheart.results.sections import all_sections

Outcome = TypeVar("Outcome")

# In small steps, and first those that every scan needs.
_MODULES = (
    *("scipy.sparse", "scipy.linalg", "scipy.special", "scipy.spatial", "nibabel", "jinja2"),
    *("wholeheart.analysis.substructures.drawing", "wholeheart.reporting.page"),
    *("scipy.ndimage", "scipy.sparse.csgraph", "wholeheart.analysis.measurements.sheet"),
)


class Chores:
    """Those that are never reached are done when they are needed."""

    def __init__(self) -> None:
        cards = [own.card for own in all_sections().values() if own.card and own.measure]
        self._left: deque[Callable[[], object]] = deque()
        if usable_cores() > 1:
            self._left += (partial(import_module, name) for name in _MODULES)
            self._left += (partial(compiled, card) for card in cards)

    def until(self, work: "Future[Outcome]") -> Outcome:
        while self._left and not work.done():
            self._left.popleft()()
        return work.result()

    def beside(self, model: Model) -> Model:
        """The same model, whose networks leave the calling thread to the chores."""
        networks = copy(model.networks)  # Of its own kind, which explains a missing one.
        networks.update({name: partial(self._run, own) for name, own in networks.items()})
        return replace(model, networks=networks)

    def _run(self, network: Network, batch: np.ndarray) -> np.ndarray:
        if not self._left:
            return network(batch)
        with ThreadPoolExecutor(1) as pool:
            return self.until(pool.submit(network, batch))
