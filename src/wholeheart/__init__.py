"""Turn a CT scan into a labelled heart in seconds, offline.

>>> import wholeheart
>>> wholeheart.segment("scan/").save("out/")  # doctest: +SKIP
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wholeheart.errors import InputError as InputError
from wholeheart.errors import NoHeartError as NoHeartError
from wholeheart.errors import WholeheartError as WholeheartError

if TYPE_CHECKING:
    from wholeheart.analysis.anatomy import Anatomy as Anatomy
    from wholeheart.inference.model import Model as Model
    from wholeheart.io.scan import read_scan as read_scan
    from wholeheart.verbs.anatomy import anatomy as anatomy
    from wholeheart.verbs.batch import batch as batch
    from wholeheart.verbs.calcium import calcium as calcium
    from wholeheart.verbs.demo import demo as demo
    from wholeheart.verbs.dose import dose as dose
    from wholeheart.verbs.evaluate import evaluate as evaluate
    from wholeheart.verbs.export import export as export
    from wholeheart.verbs.library import library as library
    from wholeheart.verbs.mesh import mesh as mesh
    from wholeheart.verbs.report import report as report
    from wholeheart.verbs.result import Result as Result
    from wholeheart.verbs.segment import segment as segment
    from wholeheart.verbs.serve import serve as serve
    from wholeheart.verbs.train import train as train
    from wholeheart.verbs.vessels import vessels as vessels

_VERBS = (
    "segment",
    "demo",
    "vessels",
    "library",
    "anatomy",
    "dose",
    "calcium",
    "mesh",
    "export",
    "report",
    "evaluate",
    "train",
    "batch",
    "serve",
)
# Each name is imported on first use, since start-up counts in every run.
_HOMES = {
    "Anatomy": "analysis.anatomy",
    "Model": "inference.model",
    "Result": "verbs.result",
    "read_scan": "io.scan",
    **{verb: f"verbs.{verb}" for verb in _VERBS},
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'wholeheart' has no attribute {name!r}")
    return getattr(import_module(f"wholeheart.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
