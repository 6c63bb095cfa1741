"""The lengths of real gaps, as the empirical pattern takes them."""

from functools import partial
from typing import Any

import numpy as np

from xr_tsgap.gaps.kernels.gap_finding import lengths_in
from xr_tsgap.gaps.kernels.tiles import Summary, Tiles, join


def survey_lengths(tiles: Tiles, source: str) -> Summary:
    """The sorted lengths of all gaps in these tiles."""
    return tiles.derive(partial(_sorted_lengths, source=source), tiles.reduce(lengths_in, join))


def _sorted_lengths(found: tuple[np.ndarray], source: str) -> np.ndarray:
    if not found[0].size:
        raise ValueError(
            f"{source} has no gaps to imitate. Pass like= with gappy data or with gap lengths, or "
            "leave it out of target."
        )
    return np.sort(found[0]).astype(np.float64)


def pool_lengths(*lengths: np.ndarray | None) -> np.ndarray | None:
    given = [part for part in lengths if part is not None]
    return np.sort(np.concatenate(given)) if given else None


def given_lengths(lengths: Any) -> np.ndarray:
    """Gap lengths that a caller listed, checked and sorted."""
    given = np.atleast_1d(lengths)
    whole = (
        given.dtype.kind in "iuf"
        and ((given >= 1) & (given < 2**53) & (given == given.round())).all()
    )
    if given.ndim > 1 or not whole:
        raise ValueError("like must be labelled data with gaps, or whole gap lengths of 1 or more.")
    return _sorted_lengths((given,), "like")
