"""Saving and loading. Every later release must read every earlier version of the format."""

from typing import Any

from xr_tsgap._files import FilePath
from xr_tsgap.ks.change import Change
from xr_tsgap.ks.data.documents import read_document
from xr_tsgap.ks.models.model import BLIM
from xr_tsgap.ks.result import BLIMFit
from xr_tsgap.ks.structures.course import Course
from xr_tsgap.ks.structures.states import KnowledgeStructure

_FIT_OF_VERSION_1: dict[str, Any] = {
    "smoothing": False,
    "shares": [1.0],
    "levels": 1,
    "group_labels": [],
}
_FIT_OF_VERSION_1 |= dict.fromkeys(
    ["groups", "design", "weights_column", "groups_column", "n_effective"]
)
"""What a fit of version 1 lacks. It predicted from its maximum likelihood values."""


def save(saved: BLIMFit | BLIM | Change | Course | KnowledgeStructure, path: FilePath) -> None:
    """Write a fit, a model or a structure as JSON.

    Labels may be text, numbers, booleans, None, bytes, dates, timestamps, and tuples or frozensets
    of these. Any other label raises. A save that fails leaves an earlier file as it was.

    Parameters
    ----------
    saved
        What to save.
    path
        The file to write.

    Examples
    --------
    >>> ks.save(ks.space_from_prerequisites(["a", "b"], []), "structure.json")
    """
    if not isinstance(saved, BLIMFit | BLIM | Change | Course | KnowledgeStructure):
        raise TypeError(
            f"Only a fit, a model or a structure can be saved, not a {type(saved).__name__}."
        )
    saved.save(path)


def load(path: FilePath) -> Any:
    """Read back what was saved. No code is run.

    Parameters
    ----------
    path
        A file from `save`, of this or any earlier release.

    Returns
    -------
    BLIMFit, BLIM, Change, Course or KnowledgeStructure

    Examples
    --------
    >>> ks.space_from_prerequisites(["a", "b"], []).save("structure.json")
    >>> ks.load("structure.json")
    <KnowledgeStructure: 2 items, 4 states>
    """
    content = read_document(path)
    structure: Any = (Course if "course" in content else KnowledgeStructure).from_document(content)
    if "change" in content:
        return Change.from_document(structure, content["change"])
    if "fit" in content:
        return BLIMFit.from_document(structure, _FIT_OF_VERSION_1 | content["fit"])
    return BLIM.from_document(structure, content["model"]) if "model" in content else structure
