"""Reading a structure from one of kstIO's files."""

import codecs
import csv
import io
import json
import re
from collections.abc import Hashable, Iterable
from pathlib import Path
from statistics import mode
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np

from xr_tsgap import _checks as checks
from xr_tsgap._files import FilePath
from xr_tsgap._labels import read_label
from xr_tsgap._messages import listing
from xr_tsgap.ks.data.labels import Items, as_items, respell
from xr_tsgap.ks.structures import formats
from xr_tsgap.ks.structures.formats import Format, Kind
from xr_tsgap.ks.structures.states import KnowledgeStructure

COUNT = re.compile(r"[1-9][0-9]{0,8}")
SRBT_HEADER = re.compile(r"#SRBT\s+v2\.\d+\s+(\w+)\s*(\w*)", re.IGNORECASE)
CELLS = {"false": "0", "true": "1"} | {d + end: d for d in "012" for end in ("", ".0")}


class _Line(NamedTuple):
    number: int
    text: str


class _Content(NamedTuple):
    """Each row is a text of checked digits, and all have the same length."""

    kind: Kind
    rows: list[str]
    labels: Items | None
    has_header: bool = False


def read_structure(
    path: FilePath,
    *,
    format: Format | None = None,
    kind: Kind | None = None,
    items: Iterable[Hashable] | None = None,
) -> KnowledgeStructure:
    """Read a structure, space, basis or relation from a text file in a form of R's kstIO.

    Parameters
    ----------
    path
        The file to read.
    format
        "srbt", "kst", "matrix" or "csv"; by default found from the content and the suffix.
    kind
        What the rows are: the states of a "structure" or of a "space", a "basis", or a "relation"
        with a 1 where the row's item is a prerequisite of the column's. By default what an SRBT
        header or else the suffix names, and otherwise "structure" if a row is the empty state.
    items
        A label for each column. Labels that the file has too are matched by name. By default the
        file's own, or "a" to "z", "a.1" and so on.

    Returns
    -------
    KnowledgeStructure

    Examples
    --------
    >>> ks.space_from_prerequisites(["a", "b"], [("a", "b")]).write("space.kst")
    >>> ks.read_structure("space.kst", items=["add", "carry"]).labels.tolist()
    ['{}', '{add}', '{add, carry}']
    """
    format = None if format is None else checks.choice("format", format, formats.FORMATS)
    kind = None if kind is None else checks.choice("kind", kind, formats.KINDS)
    try:
        content = _parse(path, format, kind)
        is_stated = kind or content.kind != "structure"
        if not (is_stated or content.has_header or any("1" not in row for row in content.rows)):
            raise ValueError(
                "No row is the empty state, so these may not be states. Pass kind='basis', "
                "kind='relation' or kind='structure'."
            )
        return _build(content, items)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _parse(path: FilePath, format: Format | None, asked: Kind | None) -> _Content:
    text, kind = _decode(Path(path).read_bytes()), asked or formats.kind_of_suffix(path)
    stripped = map(str.strip, io.StringIO(text, newline=None))
    lines = [_Line(number, line) for number, line in enumerate(stripped, 1) if line]
    body = [line for line in lines if not line.text.startswith("#")]
    if not body:
        raise ValueError("The file has no rows; it needs at least one row of 0 and 1.")
    is_srbt = lines[0].text.upper().startswith("#SRBT")
    if is_srbt and format not in (None, "srbt"):
        raise ValueError(f"The file has an SRBT header; leave out format={format!r}.")
    format = format or ("srbt" if is_srbt else _guess_format(body, kind, path))
    if format == "csv":
        return _parse_csv(text, body[-1].text, kind)
    if format == "matrix":
        width = mode(len(line.text) for line in body)
        return _Content(kind, _rows(body, kind, width, f"other rows have {width}"), None)
    if format == "kst":
        return _Content(kind, _counted_rows(body, kind), None)
    kind = _header_kind(lines[0], asked)
    rows = _counted_rows(body, kind)
    return _Content(kind, rows, _comment_labels(lines, len(rows[0])), True)


def _decode(content: bytes) -> str:
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(
            "The file is not UTF-8 text; save it as that. Binary files and spreadsheets are not "
            "read."
        ) from None


def _guess_format(body: list[_Line], kind: Kind, path: FilePath) -> Format:
    first, named = body[0].text, formats.format_of_suffix(path)
    if named != "csv" and re.match(r'\{\s*("|$)', first):
        raise ValueError("The file is JSON; read it with ks.load.")
    if named == "csv" or not first[0].isdigit() or re.search("[,;\t]", first):
        return "csv"
    counts, rows = body[: formats.n_counts(kind)], body[formats.n_counts(kind) :]
    if not all(COUNT.fullmatch(line.text) for line in counts):
        return "matrix"
    if not rows:
        return "kst" if named == "kst" else "matrix"
    # A count such as 10 also reads as a row, but is then shorter than the rows after it.
    width = mode(len(line.text) for line in rows)
    return "kst" if int(first) == width or len(first) != width else "matrix"


def _header_kind(line: _Line, asked: Kind | None) -> Kind:
    found = SRBT_HEADER.match(line.text)
    if not found or found[1].lower() not in formats.KINDS or found[2].lower() == "binary":
        raise ValueError(
            f"On line {line.number}, {line.text[:40]!r} is no header that can be read. It must be "
            f"like '#SRBT v2.0 structure ASCII', with one of {listing(formats.KINDS)}."
        )
    stated = checks.choice("kind", found[1], formats.KINDS)
    if asked not in (None, stated) and {asked, stated} != {"structure", "space"}:
        raise ValueError(f"The header says that this is a {stated}; leave out kind={asked!r}.")
    return asked or stated


def _comment_labels(lines: list[_Line], n_items: int) -> Items | None:
    for number, text in lines:
        if text.startswith(formats.ITEMS_COMMENT):
            try:
                saved = json.loads(text.removeprefix(formats.ITEMS_COMMENT))
                labels = as_items(map(read_label, saved))
            except ValueError, TypeError, KeyError:
                labels = ()
            if len(labels) != n_items:
                raise ValueError(
                    f"The comment on line {number} is no JSON list of {n_items} distinct labels; "
                    "mend it, or delete it and pass items=."
                )
            return labels
    return None


def _counted_rows(body: list[_Line], kind: Kind) -> list[str]:
    counts, lines = body[: formats.n_counts(kind)], body[formats.n_counts(kind) :]
    for (number, text), what in zip(counts, ["items", "rows"], strict=False):
        if not COUNT.fullmatch(text):
            raise ValueError(
                f"On line {number}, {text[:40]!r} stands where the number of {what} belongs; "
                "mend it, or check format= and kind=."
            )
    n_items, n_rows = int(counts[0].text), int(counts[-1].text)
    rows = _rows(lines, kind, n_items, f"line {counts[0].number} gives {n_items} items")
    if len(rows) != n_rows:
        raise ValueError(
            f"The count on line {counts[-1].number} promises {n_rows:,} rows, but {len(rows):,} "
            "follow; mend the count, or check that the file is whole."
        )
    return rows


def _rows(lines: list[_Line], kind: Kind, width: int, reason: str) -> list[str]:
    for number, text in lines:
        if stray := text.strip(_digits(kind)):
            raise _wrong_cell(number, stray[0], kind)
        if len(text) != width:
            raise ValueError(
                f"The row on line {number} has {len(text)} digits, but {reason}; give one digit "
                "for each item."
            )
    return [line.text for line in lines]


def _digits(kind: Kind) -> str:
    return "012" if kind == "basis" else "01"


def _wrong_cell(number: int, cell: str, kind: Kind) -> ValueError:
    allowed = "0, 1 and 2" if kind == "basis" else "0 and 1"
    hint = " If the file is a basis, pass kind='basis'." if cell == "2" else ""
    return ValueError(
        f"On line {number}, {cell[:40]!r} is not allowed; the rows of a {kind} hold only "
        f"{allowed}.{hint}"
    )


def _parse_csv(text: str, last_line: str, kind: Kind) -> _Content:
    # Labels may hold any sign, so the separator is the one before the file's last cell.
    separator = ("," + "".join(re.findall("[,;\t]", last_line)))[-1]
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        records = [(reader.line_num, cells) for cells in reader if any(map(str.strip, cells))]
    except csv.Error as error:
        raise ValueError(f"The CSV on line {reader.line_num} is damaged ({error}).") from None
    if len(records) < 2:
        raise ValueError("A CSV file needs a header of items, and then rows of 0 and 1.")
    (_, header), *records = records
    if set(header) <= set("012") and len(set(header)) < len(header):
        raise ValueError("The first line is a row of digits; put a header of items above it.")
    # R and pandas put the names of the rows in a first column, which is no item.
    names = [cells[0] for _, cells in records]
    named = not header[0].strip() or (header[0] == "state" and names[0].startswith("{"))
    labels, rows, allowed = header[named:], [], set(_digits(kind))
    for number, cells in records:
        if len(cells) != len(header):
            raise ValueError(
                f"The row on line {number} has {len(cells)} cells, but the header has "
                f"{len(header)}; give one cell for each item."
            )
        digits = [CELLS.get(cell.strip().lower(), cell) for cell in cells[named:]]
        if not allowed.issuperset(digits):
            raise _wrong_cell(number, next(d for d in digits if d not in allowed), kind)
        rows.append("".join(digits))
    if named and kind == "relation" and sorted(names) == sorted(labels):
        by_name = dict(zip(names, rows, strict=True))
        rows = [by_name[label] for label in labels]
    return _Content(kind, rows, as_items(labels))


def _build(content: _Content, items: Iterable[Hashable] | None) -> KnowledgeStructure:
    kind, rows, labels, _ = content
    table = np.frombuffer("".join(rows).encode(), np.uint8).reshape(len(rows), -1) != ord("0")
    if kind == "relation" and len(table) != table.shape[1]:
        raise ValueError(
            f"There are {len(table):,} rows for {table.shape[1]:,} items; a relation has one row "
            "for each item."
        )
    items, columns = _label_columns(labels, items, table.shape[1])
    table = table.take(columns, axis=1)
    if kind == "basis":
        return KnowledgeStructure.from_basis(table, items)
    if kind == "relation":
        pairs = zip(*table[columns].nonzero(), strict=True)
        return KnowledgeStructure.from_prerequisites(
            items, ((items[a], items[b]) for a, b in pairs)
        )
    structure = KnowledgeStructure.from_array(items, table)
    if kind == "space" and not structure.is_knowledge_space:
        raise ValueError(
            "The rows are no knowledge space: the empty state, the full state or a union of states "
            "is missing. To take them as they are, pass kind='structure'."
        )
    return structure


def _label_columns(
    labels: Items | None, items: Iterable[Hashable] | None, width: int
) -> tuple[Items, list[int]]:
    """The items, and the column of the file that each one is in."""
    in_order = list(range(width))
    if items is None:
        letters = (ascii_lowercase[q % 26] + (f".{q // 26}" if q >= 26 else "") for q in in_order)
        return labels or as_items(letters), in_order
    items = as_items(items)
    if len(items) != width:
        raise ValueError(f"items has {len(items)} labels for {width} columns; give one for each.")
    column_of = {label: column for column, label in enumerate(labels or ())}
    columns = [column_of.get(item, -1) for item in respell(items, labels or ())]
    if -1 not in columns:
        return items, columns
    if moved := [items[q] for q, column in enumerate(columns) if column not in (-1, q)]:
        raise ValueError(
            f"items puts {listing(moved)} in other columns than the file does. Give all of the "
            "file's labels in any order, or new labels in the order of its columns."
        )
    return items, in_order
