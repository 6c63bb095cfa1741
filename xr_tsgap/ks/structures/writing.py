"""Writing a structure as one of kstIO's files."""

import csv
import io
import json
from pathlib import Path

import numpy as np

from xr_tsgap import _checks as checks
from xr_tsgap._files import FilePath, replacing
from xr_tsgap._labels import write_label
from xr_tsgap.ks.core import sets
from xr_tsgap.ks.data.labels import Items
from xr_tsgap.ks.structures import formats
from xr_tsgap.ks.structures.formats import Format, Kind
from xr_tsgap.ks.structures.order import OrderedFamily


def write_structure(
    structure: OrderedFamily, path: FilePath, format: Format | None, kind: Kind | None
) -> None:
    if format is None:
        if Path(path).suffix.lower() == ".json":
            raise ValueError("write makes kstIO's text files; for JSON, use structure.save.")
        format = formats.format_of_suffix(path) or "srbt"
    format = checks.choice("format", format, formats.FORMATS)
    kind = checks.choice(
        "kind", formats.kind_of_suffix(path) if kind is None else kind, formats.KINDS
    )
    digits = _digits(structure, kind, format)
    if format == "csv":
        text = _as_csv(structure.items, digits)
    else:
        rows = [row.tobytes().decode() for row in digits + ord("0")]
        text = "\n".join([*_header(structure.items, len(rows), kind, format), *rows, ""])
    with replacing(path) as draft:
        draft.write_bytes(text.encode())


def _digits(structure: OrderedFamily, kind: Kind, format: Format) -> np.ndarray:
    if kind != "structure" and not structure.is_knowledge_space:
        raise ValueError(
            f"A {kind} file describes a knowledge space, which is closed under union and has the "
            "empty and the full state. This structure is none; write it with kind='structure'."
        )
    if kind in ("structure", "space"):
        return structure.table.astype(np.uint8)
    basis = structure.table[structure.basis_positions()]
    minimal = sets.minimal_for(basis)
    if kind == "basis":
        # The forms with a header put 2 where a smaller row already holds the item.
        return basis.astype(np.uint8) + (basis & ~minimal & (format in ("srbt", "kst")))
    if (several := np.flatnonzero(minimal.sum(axis=0) > 1)).size:
        raise ValueError(
            f"The item {structure.items[several[0]]!r} has alternative prerequisites, which a "
            "relation cannot hold; write the structure with kind='basis'."
        )
    return basis[minimal.argmax(axis=0)].T.astype(np.uint8)


def _header(items: Items, n_rows: int, kind: Kind, format: Format) -> list[str]:
    if format == "matrix":
        return []
    counts = [str(len(items)), str(n_rows)][: formats.n_counts(kind)]
    if format == "kst":
        return counts
    labels = json.dumps([write_label(item) for item in items])
    return [f"#SRBT v2.0 {kind} ASCII", *counts, formats.ITEMS_COMMENT + labels]


def _as_csv(items: Items, digits: np.ndarray) -> str:
    names = [str(item) for item in items]
    if len(set(names)) < len(names) or not all(map(str.strip, names)):
        raise ValueError(
            "As text, some item labels are blank or alike, so a CSV header cannot tell them "
            "apart; rename them, or use format='srbt'."
        )
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(names)
    writer.writerows(row.tolist() for row in digits)
    return text.getvalue()
