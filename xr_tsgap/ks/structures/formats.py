"""The forms and kinds of kstIO's files, and the suffixes that name them."""

from pathlib import Path
from typing import Literal

from xr_tsgap._files import FilePath

Format = Literal["srbt", "kst", "matrix", "csv"]
Kind = Literal["structure", "space", "basis", "relation"]

FORMATS: tuple[Format, ...] = ("srbt", "kst", "matrix", "csv")
KINDS: tuple[Kind, ...] = ("structure", "space", "basis", "relation")
ITEMS_COMMENT = "# xr-tsgap items: "
"""In an SRBT file, the start of the comment that holds the labels as JSON."""


def format_of_suffix(path: FilePath) -> Format | None:
    named: dict[str, Format] = {f".{name}": name for name in FORMATS}
    named[".mat"] = "matrix"
    return named.get(Path(path).suffix.lower())


def kind_of_suffix(path: FilePath) -> Kind:
    named: dict[str, Kind] = {f".{name}": name for name in KINDS}
    named[".bas"], named[".rel"] = "basis", "relation"
    return named.get(Path(path).suffix.lower(), "structure")


def n_counts(kind: Kind) -> int:
    """A relation is square, so it gives no count of its rows."""
    return 1 if kind == "relation" else 2
