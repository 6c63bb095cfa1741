"""Tables whose blanks may not be what a treatment of omissions takes them for."""

from collections.abc import Sequence

from xr_tsgap.ks.core.patterns import MISSING, NOT_PRESENTED
from xr_tsgap.ks.core.sparse_rows import SparseRows
from xr_tsgap.ks.data.responses import IncompleteResponseMatrix


def check_blanks(responses: IncompleteResponseMatrix, missing: str) -> None:
    if missing != "ignore" and not responses.is_part:
        _refuse_absentees(responses, missing)
        check_items([responses], missing)


def _refuse_absentees(responses: IncompleteResponseMatrix, missing: str) -> None:
    """No data can tell someone who omitted everything from someone who was not there."""
    if responses.designed:
        return
    weights = 1 if responses.people.weights is None else responses.people.weights
    is_blank = (responses.codes == MISSING).all(axis=1) & (responses.counts * weights > 0)
    if is_blank.any():
        raise ValueError(
            f"Row {responses.index[is_blank].tolist()[0]!r} is wholly blank, and "
            f"missing={missing!r} would count such rows as people who omitted every item. Drop "
            "them if they are absentees or empty lines, or confirm them with presented=True."
        )


def check_items(tests: Sequence[IncompleteResponseMatrix], missing: str | None) -> None:
    """Nor can any tell an item that was omitted from one that was not on the test."""
    if missing != "wrong":
        return
    lacks_rows = any(
        isinstance(one.cells, SparseRows) and one.count_of(NOT_PRESENTED) for one in tests
    )
    if lacks_rows and not any(one.count_of(MISSING) for one in tests):
        raise ValueError(
            "The log has no blank response, so missing='wrong' has nothing to score: an item "
            "without a row counts as not presented. If those were skipped, read the log with "
            "from_long(..., presented=True). Otherwise use missing='ignore'."
        )
    for one in tests:
        if not one.designed and not (answered := one.observed.any(axis=0)).all():
            raise ValueError(
                f"Nobody answered {one.items[answered.argmin()]!r}, and missing='wrong' would "
                "score it as failed by all. Mark it in presented= if it was not on the test, or "
                "confirm the blanks with presented=True."
            )
