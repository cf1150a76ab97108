"""The node's log, which holds nothing that a sender could forge or that names a patient."""

import logging
import re
import traceback
from pathlib import Path

log = logging.getLogger("wholeheart.node")
log.addHandler(logging.NullHandler())


def without_quotations(refusal: str, images: Path) -> str:
    """A reader's refusal, less the brackets and quotes in which it may repeat a header.

    >>> without_quotations("/s/1.dcm is damaged (no number: 'Doe^J'). Copy it.", Path("/s"))
    'images/1.dcm is damaged. Copy it.'
    """
    text = re.sub(r"""(?s) ?\(.*\)| ['"].*['"]""", "", refusal.replace(str(images), "images"))
    return ascii(text.partition("\n")[0])[1:-1]


def describe(error: BaseException | None) -> str:
    """What went wrong and where, without the message, which may repeat a header."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    places = traceback.extract_tb(error.__traceback__ if error else None)[-1:]
    where = (f" in {Path(place.filename).name}, line {place.lineno}" for place in places)
    return type(error).__name__ + "".join(where)
