"""Saving and loading. Every later release must read every earlier version of the format."""

from typing import Any

from xr_tsgap.ks.data.documents import FilePath, read_document
from xr_tsgap.ks.result import BLIMFit
from xr_tsgap.ks.structures.states import KnowledgeStructure


def save(saved: BLIMFit | KnowledgeStructure, path: FilePath) -> None:
    """Write a fit or a structure as JSON.

    Labels may be text, numbers, booleans, None, bytes, dates, timestamps, and tuples or frozensets
    of these. Any other label raises before the file is touched.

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
    if not isinstance(saved, BLIMFit | KnowledgeStructure):
        raise TypeError(f"Only a fit or a structure can be saved, not a {type(saved).__name__}.")
    saved.save(path)


def load(path: FilePath) -> Any:
    """Read back what was saved. No code is run.

    Parameters
    ----------
    path
        A file from `save`, of this or any earlier release.

    Returns
    -------
    BLIMFit or KnowledgeStructure

    Examples
    --------
    >>> ks.space_from_prerequisites(["a", "b"], []).save("structure.json")
    >>> ks.load("structure.json")
    <KnowledgeStructure: 2 items, 4 states>
    """
    content = read_document(path)
    return (BLIMFit if "fit" in content else KnowledgeStructure).from_document(content)
