"""Pictures of gaps and fills."""

import math
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from xr_tsgap._drawing import PALETTE, as_text, axes_or_current, legend_above
from xr_tsgap._messages import import_extra, unknown
from xr_tsgap.gaps.containers import LabelledContainer, LabelledVariable
from xr_tsgap.gaps.containers.times.rulers import days_in_year
from xr_tsgap.gaps.diagnostics.imitation import Example
from xr_tsgap.gaps.diagnostics.lengths import converted, lengths_by_feature
from xr_tsgap.gaps.evaluation import groupings, scoring

MOST_ROWS, MOST_COLUMNS = 300, 1500
OBSERVED, OLD, INJECTED, _LINE = "#e3e7eb", "#56606b", "#d55e00", "#222222"
Injected = list[tuple[LabelledVariable, Any]]


class Choice(NamedTuple):
    variable: LabelledVariable
    injected: Any
    ids: np.ndarray


def choose(
    container: LabelledContainer, cells: Injected, selection: Mapping[str, Any]
) -> list[Choice]:
    """The series that the labels select; a label for time is left to `window_of`."""
    known: set[Hashable] = {
        "time",
        *(variable.time.name for variable, _ in cells),
        *([container.feature_name] if container.many else []),
    }
    chosen = []
    for variable, injected in cells:
        ids = np.arange(variable.n_series if variable.raw.size else 0)
        labels = container.series_labels(variable, ids)
        known |= set(labels)
        wanted = np.ones(ids.size, bool)
        for name in set(selection) - {"time", variable.time.name}:
            wanted &= (
                _matches(labels[name], _wanted(container, name, selection[name]))
                if name in labels
                else False
            )
        if wanted.any():
            chosen.append(Choice(variable, injected, ids[wanted]))
    for name in selection:
        if name not in known:
            raise ValueError(unknown("dimension", name, sorted(known, key=str)))
    if not chosen:
        raise ValueError(
            f"No series has the labels {dict(selection)}. Check them against sim.data."
        )
    return chosen


def _wanted(container: LabelledContainer, name: str, given: Any) -> list[Any]:
    labels = container.listed(given)
    if name != container.feature_name:
        return labels
    return [full for label in labels for full in container.named(label)]


def _matches(labels: pd.Index, wanted: list[Any]) -> np.ndarray:
    if isinstance(span := wanted[0], slice):
        ends = [
            labels.min() if span.start is None else span.start,
            labels.max() if span.stop is None else span.stop,
        ]
        return (labels >= min(ends)) & (labels <= max(ends))
    if labels.dtype.kind == "f":  # Typed coordinates never equal float32 ones.
        close = np.isclose(labels.to_numpy()[:, None], wanted, rtol=1e-5, atol=0)
        return close.sum(1) > 0
    return labels.isin(wanted)


def window_of(labels: pd.Index, variable: LabelledVariable, selection: Mapping[str, Any]) -> slice:
    span = selection.get(str(variable.time.name), selection.get("time", slice(None)))
    span = span if isinstance(span, slice) else slice(span, span)
    return labels.slice_indexer(span.start, span.stop)


def _positions(labels: pd.Index) -> tuple[np.ndarray, str]:
    """Times as numbers or dates that matplotlib can place, and a note on their unit."""
    if isinstance(labels, pd.PeriodIndex):
        labels = labels.to_timestamp()
    if isinstance(labels, pd.DatetimeIndex):
        return labels.tz_localize(None).to_numpy(), "" if labels.tz is None else f" ({labels.tz})"
    if isinstance(labels, pd.TimedeltaIndex):
        return (labels / pd.Timedelta(hours=1)).to_numpy(), " (hours)"
    if len(labels) and hasattr(labels[0], "calendar"):
        days = math.ceil(days_in_year(labels[0].calendar))
        return np.array([d.year + (d.dayofyr - 1 + d.hour / 24) / days for d in labels]), " (year)"
    if labels.dtype.kind in "iuf":
        return labels.to_numpy(float), ""
    return labels.factorize(sort=True)[0].astype(float), " (step)"


def _label_time(ax: "Axes", container: LabelledContainer, times: np.ndarray, note: str) -> None:
    if times.dtype.kind == "M":
        dates = import_extra("matplotlib.dates", "plot")
        ax.xaxis_date()
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))
    else:
        ax.ticklabel_format(axis="x", useOffset=False)
    ax.set_xlabel(as_text(container.time.name) + note)


def _names(
    container: LabelledContainer, variable: LabelledVariable, ids: np.ndarray
) -> list[list[str]]:
    columns = [labels.to_numpy() for labels in variable.series_labels(ids).values()]
    own = (
        [as_text(variable.name)]
        if container.many or (not columns and variable.name is not None)
        else []
    )
    return [[*own, *(as_text(column[i]) for column in columns)] for i in range(ids.size)]


def raster(
    container: LabelledContainer, cells: Injected, selection: Mapping[str, Any], ax: "Axes | None"
) -> "Axes":
    ax, chosen = axes_or_current(ax), choose(container, cells, selection)
    colors, dates = (import_extra(f"matplotlib.{m}", "plot") for m in ("colors", "dates"))
    total = sum(choice.ids.size for choice in chosen)
    every = math.ceil(total / MOST_ROWS)
    rows, names, seen = [], [], 0
    for variable, injected, ids in chosen:
        ids, seen = ids[-seen % every :: every], seen + ids.size
        times, note = _positions(variable.time.labels)
        moments = dates.date2num(times) if times.dtype.kind == "M" else times
        if ids.size:
            kinds = np.isnan(variable.pick(variable.values, ids)) + 2 * variable.pick(
                injected, ids
            ).astype(np.int8)
            starts, stops = variable.locate(ids)
            for start, stop, own in zip(
                starts, stops, np.split(kinds, np.cumsum(stops - starts)), strict=False
            ):
                window = window_of(variable.time.labels[start:stop], variable, selection)
                rows.append((moments[start:stop][window], own[window]))
            names += [", ".join(name) for name in _names(container, variable, ids)]
    image, left, right = _shares(rows)
    palette = colors.to_rgba_array([OBSERVED, OLD, INJECTED])
    extent = (left, right, len(rows) - 0.5, -0.5)
    ax.imshow((image @ palette).clip(0, 1), aspect="auto", extent=extent, interpolation="nearest")

    shown = range(0, len(names), math.ceil(len(names) / 20))
    ax.set_yticks(list(shown), [names[i] for i in shown], fontsize="small")
    keys = [container.feature_name] * container.many + list(
        chosen[0].variable.series_labels(np.arange(0))
    )
    thinned = f" ({len(rows)} of {total:,} series)" if every > 1 else ""
    ax.set_ylabel(", ".join(map(as_text, keys)) + thinned)
    _label_time(ax, container, times, note)
    legend_of_kinds(ax)
    return ax


def legend_of_kinds(ax: "Axes") -> None:
    patch = import_extra("matplotlib.patches", "plot").Patch
    kinds = {"observed": OBSERVED, "old gap": OLD, "injected": INJECTED}
    legend_above(ax, handles=[patch(fc=c, ec="0.6", lw=0.5, label=k) for k, c in kinds.items()])


def _shares(rows: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, float, float]:
    """For each row and pixel, the shares of observed, old and injected cells; and the extent."""
    spans = [moments for moments, _ in rows if moments.size]
    if not spans:
        raise ValueError("No time lies in the selected range. Check it against sim.data.")
    first, last = min(own.min() for own in spans), max(own.max() for own in spans)
    longest = max(spans, key=len)
    intervals = np.diff(longest) if longest.size > 1 else np.zeros(1)
    usual = np.quantile(intervals, 0.5, method="lower")
    singles = intervals[abs(intervals - usual) <= 0.15 * abs(usual)]  # Months differ in length.
    step = max(float(singles.mean()), 0) or (last - first) or 1.0
    n_columns = min(round((last - first) / step) + 1, MOST_COLUMNS)
    width = (last - first + step) / n_columns
    image = np.zeros((len(rows), n_columns, 3))
    for row, (moments, kinds) in zip(image, rows, strict=True):
        columns = ((moments - first + step / 2) / width).astype(int).clip(0, n_columns - 1)
        row += np.bincount(3 * columns + kinds, minlength=row.size).reshape(row.shape)
    return image / image.sum(2, keepdims=True).clip(1), first - step / 2, last + step / 2


def _first_with_gaps(chosen: list[Choice]) -> tuple[LabelledVariable, Any, np.ndarray]:
    for variable, injected, ids in chosen:
        if injected.ndim > 1:
            hit = np.asarray(injected.any(-1)).reshape(-1)
        else:
            hit = np.logical_or.reduceat(np.asarray(injected), variable.time.bounds[:-1])
        if hit[ids].any():
            return variable, injected, ids[hit[ids]][:1]
    return chosen[0].variable, chosen[0].injected, chosen[0].ids[:1]


def series(
    container: LabelledContainer,
    cells: Injected,
    fills: Mapping[Any, Any],
    selection: Mapping[str, Any],
    ax: "Axes | None",
) -> "Axes":
    ax = axes_or_current(ax)
    variable, injected, ids = _first_with_gaps(choose(container, cells, selection))
    (start,), (stop,) = variable.locate(ids)
    labels = variable.time.labels[start:stop]
    window = window_of(labels, variable, selection)
    times, note = _positions(labels[window])
    truth, gone = (variable.pick(array, ids)[window] for array in (variable.values, injected))
    beside = gone | np.append(gone[1:], False) | np.append(False, gone[:-1])

    def trace(values: np.ndarray, label: Any, color: str, **style: Any) -> None:
        # Markers show single steps, until there are too many to tell apart.
        marker = "." if times.size <= 2000 else None
        ax.plot(
            times, values, label=as_text(label), color=color, marker=marker, ms=3, lw=1, **style
        )

    trace(np.where(gone, np.nan, truth), "observed", _LINE, zorder=3)
    trace(np.where(beside, truth, np.nan), "removed", INJECTED, markevery=gone.tolist())
    for i, (name, fill) in enumerate(fills.items()):
        values = variable.pick(scoring.fills_of(container, [variable], fill)[0], ids)[window]
        trace(np.where(beside, values, np.nan), name, PALETTE[i % 5], markevery=gone.tolist())
    units = variable.attrs.get("units")
    name = "" if variable.name is None else as_text(variable.name)
    ax.set_ylabel(name + (f" [{as_text(units)}]" if units else ""))
    place = (
        f"{as_text(key)} = {as_text(own.to_numpy()[0])}"
        for key, own in variable.series_labels(ids).items()
    )
    ax.set_title(", ".join(place), loc="left", fontsize="medium", pad=22)
    _label_time(ax, container, times, note)
    legend_above(ax)
    return ax


def gap_lengths(
    container: LabelledContainer,
    cells: Injected,
    real: Any,
    selection: Mapping[str, Any],
    ax: "Axes | None",
) -> "Axes":
    ax = axes_or_current(ax)
    if {"time", container.time.name} & set(selection):
        raise ValueError("Gap lengths cover whole series. Select the period before simulating.")
    example = Example(real, container)
    old: list[np.ndarray] = []
    new: list[np.ndarray] = []
    for variable, injected, ids in choose(container, cells, selection):
        backend, wanted = variable.backend, np.isin(np.arange(variable.n_series), ids)
        among = backend.per_cell(wanted.reshape(backend.series_shape), variable.raw)
        hidden = backend.elementwise(np.logical_and, np.bool_, injected, among)
        new += groupings.at_injected(
            variable, hidden, groupings.gap_length_by_cell(variable, injected)
        )
        if real is None:
            old += lengths_by_feature(variable, among, may_be_lazy=False)
        else:
            (by_feature,) = backend.compute(example.as_found(variable, None, partly=True))
            distinct = {id(by_feature[i]): by_feature[i] for i in np.unique(variable.pools[ids])}
            old += [converted(own, example.ratio_for(variable)) for own in distinct.values()]
    real_lengths, cell_lengths = np.concatenate(old), np.concatenate(new)
    _survival(ax, real_lengths, real_lengths, "real", OLD)
    _survival(ax, cell_lengths, np.ones(cell_lengths.size), "simulated", INJECTED)
    ax.set(xscale="log", xlabel="gap length (steps)", ylim=(0, 1.02))
    ax.set_ylabel("share of cells in gaps\nat least this long")
    legend_above(ax)
    return ax


def _survival(ax: "Axes", lengths: np.ndarray, cells: np.ndarray, label: str, color: str) -> None:
    if lengths.size:
        distinct, places = np.unique(lengths, return_inverse=True)
        shares = np.bincount(places, cells)[::-1].cumsum()[::-1] / cells.sum()
        ax.step(
            [1, *distinct, distinct[-1]], [1, *shares, 0], where="pre", label=label, color=color
        )
