"""Versioned JSON files with a checksum, and the tables in them."""

import base64
import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from xr_tsgap._files import FilePath, replacing
from xr_tsgap.ks.core.patterns import MISSING
from xr_tsgap.ks.core.sparse_rows import SparseRows

FORMAT, VERSION = "xr-tsgap.ks", 2
SYMBOLS = np.frombuffer(b"01.", np.uint8)

type Document = dict[str, Any]


def write_document(content: Document, path: FilePath) -> None:
    header = {"format": FORMAT, "version": VERSION, "sha256": _digest(content)}
    text = json.dumps(header | content, allow_nan=False)
    with replacing(path) as draft:
        draft.write_text(text + "\n", encoding="utf-8")


def read_document(path: FilePath) -> Document:
    try:
        content = json.loads(Path(path).read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is damaged, or is not JSON ({error}); save it again.") from None
    if not isinstance(content, dict) or content.pop("format", None) != FORMAT:
        raise ValueError(f"{path} is not a fit, model or structure saved by xr-tsgap.")
    version = content.pop("version", None)
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this release reads up to {VERSION}; "
            "upgrade xr-tsgap."
        )
    if version not in range(1, VERSION + 1) or content.pop("sha256", None) != _digest(content):
        raise ValueError(f"{path} is damaged or was edited: its checksum is wrong. Save it again.")
    return content


def _digest(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def write_rows(table: np.ndarray | SparseRows) -> Any:
    """One text for each row, such as `"10."` for correct, wrong, missing. A log lists its cells."""
    if isinstance(table, SparseRows):
        parts = table.starts.astype("<i8"), table.items.astype("<i2")
        starts, items = (base64.b64encode(own.tobytes()).decode() for own in parts)
        return {
            "starts": starts,
            "items": items,
            "values": write_rows(table.values.T),
            "n_items": table.n_items,
        }
    return [row.tobytes().decode() for row in SYMBOLS[table]]


def read_rows(rows: Any) -> Any:
    if isinstance(rows, dict):
        starts, items = (
            np.frombuffer(base64.b64decode(rows[name]), kind).copy()
            for name, kind in [("starts", "<i8"), ("items", "<i2")]
        )
        return SparseRows(
            starts, items, read_rows(rows["values"]).T.copy(), rows["n_items"], MISSING
        )
    symbols = np.frombuffer("".join(rows).encode(), np.uint8).reshape(len(rows), -1)
    return np.where(symbols == SYMBOLS[MISSING], MISSING, (symbols == SYMBOLS[1]).view(np.int8))
