"""Learn from real gaps what to simulate."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from xr_tsgap import _limits as limits
from xr_tsgap._messages import unknown, warn
from xr_tsgap.gaps.containers import Labelled, LabelledContainer, Reading, open_container
from xr_tsgap.gaps.diagnostics.dependence import (
    Finding,
    Signal,
    examine,
    examine_panel,
    holm,
    score,
)
from xr_tsgap.gaps.diagnostics.planes import Chosen, Plane, planes_of, size_of
from xr_tsgap.gaps.trials import Trials

_LEVEL, _CLOSE_ENOUGH = 0.05, 0.05
_STRIKING_AUC, _ENOUGH_GAPS = 0.85, 15
"""A few gaps reach such an AUC with some driver by chance."""
_PAIR_BYTES = 500
_EXHAUSTED = (
    "The real gaps have taken the cells most at risk. Choose another driver, or use "
    'pattern="transplant".'
)


class Diagnosis:
    """What goes with each target's gaps.

    Attributes
    ----------
    table
        By target and driver. `auc` is the chance that the driver is higher in a gap than at an
        observed cell, so 0.5 is no relation. `p_adjusted` is `p_value` adjusted for the target's
        number of drivers. `waves` says how often in a cycle the gaps peak; for a measurement, 2
        says that they go with its rank's distance from the middle.
    """

    def __init__(
        self, container: LabelledContainer, targets: list[Plane], drivers: list[Plane], cycles: Any
    ) -> None:
        self._container, self._targets = container, {plane.name: plane for plane in targets}
        self._drivers = {plane.name: plane for plane in drivers}
        self._findings: dict[tuple[Hashable, Hashable], Finding] = {}
        adjusted = []
        for plane in targets:
            names = [
                *self._drivers,
                *(n for n in plane.cycles if n in cycles and n not in self._drivers),
            ]
            signals = ((name, self._signal(plane, name)) for name in names if name != plane.name)
            own = {(plane.name, n): _examined(plane, s) for n, s in signals if s}
            self._findings |= own
            adjusted += list(holm(np.array([found.p_value for found in own.values()])))
        levels = [
            pd.Index([pair[i] for pair in self._findings], tupleize_cols=False) for i in (0, 1)
        ]
        index = pd.MultiIndex.from_arrays(levels, names=["target", "driver"])
        rows = [found[:2] for found in self._findings.values()]
        self.table = pd.DataFrame(rows, index, ["auc", "p_value"], float).assign(
            p_adjusted=adjusted, waves=[found.waves for found in self._findings.values()]
        )

    def _signal(self, plane: Plane, driver: Hashable) -> Signal | None:
        if driver in self._drivers:
            return plane.signal_of(self._drivers[driver])
        return plane.signal_of_cycle(plane.cycles[str(driver)])

    def scenario(self, target: Hashable = None, driver: Hashable = None) -> dict[str, Any]:
        """Arguments for `simulate` that give gaps with the real rate, lengths and AUC.

        Parameters
        ----------
        target
            One of the table's targets; it may be left out if there is only one.
        driver
            By default, the strongest with `p_adjusted` below 0.05. If there is none, the gaps are
            MCAR.

        Returns
        -------
        dict

        Examples
        --------
        >>> table = pd.DataFrame(np.random.default_rng(0).random((2000, 2)), columns=["a", "b"])
        >>> gappy = table.tsgap.simulate("mar", 0.2, driver="b", seed=0).data
        >>> gappy.tsgap.diagnose().scenario("a")["driver"]
        'b'
        """
        if target is None and len(self._targets) == 1:
            (target,) = self._targets
        if target not in self._targets:
            raise ValueError(unknown("target with gaps", target, self._targets))
        plane, container = self._targets[target], self._container
        if plane.whole.feature is not None and (container.many or plane.whole.is_ragged):
            raise ValueError("A scenario needs each feature as a variable or column. Pivot first.")
        rate = float((plane.n_missing + plane.n_absent) / (plane.alive.sum() + plane.n_absent))
        arguments: dict[str, Any] = {
            "mechanism": "mcar",
            "missing_rate": rate,
            "pattern": "attrition" if plane.has_dropouts else "empirical",
        }
        if container.many or plane.whole.feature is not None:
            arguments["target"] = [target]
        arguments |= {k: v for k, v in container.reading._asdict().items() if v is not None}
        own = self.table[np.array([name == target for name, _ in self._findings], bool)].droplevel(
            "target"
        )
        if driver is None:
            # A driver that fails together with the target explains only the rest of its gaps.
            seen = [self._findings[target, name].seen for name in own.index]
            strengths = ((own["auc"] - 0.5).abs() * seen)[own["p_adjusted"] < _LEVEL]
            if strengths.empty:
                _mention_doubtful(own, np.isnan(plane.values) & plane.alive)
                return arguments
            driver = strengths.idxmax()
        elif driver not in (known := own.dropna().index.tolist()):
            raise ValueError(unknown(f"driver of {target!r}:", driver, known))
        return self._calibrated(plane, driver, arguments | {"mechanism": "mar"})

    def _calibrated(
        self, plane: Plane, driver: Hashable, arguments: dict[str, Any]
    ) -> dict[str, Any]:
        found, signal = self._findings[plane.name, driver], self._signal(plane, driver)
        signal = signal.across if signal and found.across else signal
        assert signal is not None
        arguments |= {"driver": self._as_argument(plane, driver, found, found.across)}
        arguments |= {"base_rate": 0.0} | ({"standardize": "pooled"} if found.across else {})
        arguments["direction"] = "positive" if found.auc >= 0.5 else "negative"
        among = signal.known & ~np.isnan(plane.values)
        scores = score(signal.in_waves(found.waves), found.peak)[among]
        if not scores.size or scores.min() == scores.max():
            raise ValueError(f"{driver!r} is constant over the observed cells. {_EXHAUSTED}")

        def trials(own: dict[str, Any]) -> Trials:
            return Trials(self._container.obj, own, plane, among, scores, found.auc)

        best = trials(arguments)
        if driver in self._drivers and plane.ids.size > 1 and not found.across:
            # A gauge freezes at one temperature everywhere, and so mostly at the cold stations.
            over_all = self._as_argument(plane, driver, found, pooled=True)
            pooled = trials(arguments | {"driver": over_all, "standardize": "pooled"})
            if pooled.at(best.strength).rates_off < 0.7 * best.at(best.strength).rates_off:
                best = pooled if pooled.auc_off <= max(best.auc_off, _CLOSE_ENOUGH) else best
        if best.auc_off > _CLOSE_ENOUGH:
            raise ValueError(
                f"No strength gives gaps of the real lengths an AUC of {found.auc:.2f} for "
                f"{driver!r}; the nearest is {best.auc_off:.2f} off. {_EXHAUSTED}"
            )
        return best.arguments | {"strength": float(f"{best.strength:.3g}")}

    def _as_argument(
        self, plane: Plane, driver: Hashable, found: Finding, pooled: bool = False
    ) -> Any:
        """What `simulate` must get as its driver."""
        if driver not in self._drivers:
            label, length, _ = plane.cycles[str(driver)]
            return _wave(_find(plane, label) * found.waves / length, found).rename(driver)
        source = self._drivers[driver]
        if not source.period and found.waves == 1:
            return [driver] if isinstance(driver, tuple) else driver
        label = source.whole.plain_name if source.label is None else source.label
        values = _find(source, label)
        if source.period:
            return _wave(values / source.period, found)
        return abs(_ranked(values, source, pooled) - 0.5)

    def __repr__(self) -> str:
        found = self.table[self.table["p_adjusted"] < _LEVEL]
        head = (
            f"<Diagnosis: {len(found)} of {len(self.table)} pairs have p_adjusted below {_LEVEL}>"
        )
        return head + ("\n" + found.to_string(max_rows=40, float_format="{:.3g}".format)) * bool(
            len(found)
        )


def _examined(plane: Plane, signal: Signal) -> Finding:
    """One long outage goes with some season by chance, so a finding must hold without it."""
    missing = np.isnan(plane.values)
    found = (examine_panel if plane.is_panel else examine)(missing, plane.alive, signal)
    if found.p_value < 1 and not found.across and (rest := plane.beside_ruling_gap) is not None:
        without = np.nan_to_num(examine(missing, rest, signal).p_value, nan=1)
        return found._replace(p_value=max(found.p_value, float(without)))
    return found


def _mention_doubtful(found: pd.DataFrame, missing: np.ndarray) -> None:
    """Two winters of gaps cannot be told from two long outages. Only the user can know."""
    strengths = (found["auc"].dropna() - 0.5).abs()
    n_gaps = np.count_nonzero(missing[1:] & ~missing[:-1])
    if n_gaps >= _ENOUGH_GAPS and len(strengths) and strengths.max() > _STRIKING_AUC - 0.5:
        name = strengths.idxmax()
        warn(
            f"The gaps go with {name!r} (AUC {found['auc'][name]:.2f}), but in too few stretches "
            f"of time to rule out chance, so the scenario is MCAR. If you know that {name!r} is "
            f"their cause, pass driver={name!r}."
        )


def _find(plane: Plane, label: Hashable) -> Any:
    container = plane.variable.container
    found = container.find(label, "driver")
    return pd.Series(found, container.obj.index) if isinstance(found, pd.Index) else found


def _ranked(values: Any, plane: Plane, pooled: bool) -> Any:
    """From 0 to 1, within each series or over all."""
    container = plane.variable.container
    if isinstance(values, pd.Series):
        keys = [np.asarray(container.find(key, "driver")) for key in plane.variable.keys]
        return (values.groupby(keys) if keys and not pooled else values).rank(pct=True)
    values = values.transpose(..., container.time_dim)
    series = pd.DataFrame(
        values.to_numpy().reshape(-1, values.size if pooled else values.shape[-1])
    )
    return values.copy(data=series.rank(axis=1, pct=True).to_numpy().reshape(values.shape))


def _wave(phases: Any, found: Finding) -> Any:
    """A driver that is highest where the gaps peak."""
    return np.cos(2 * np.pi * (phases - found.peak))


def _check_size(targets: Chosen, drivers: Chosen) -> None:
    (n_targets, of_targets), (n_drivers, of_drivers) = size_of(targets), size_of(drivers)
    n_pairs, remedy = n_targets * n_drivers, "Choose some with target= or driver=."
    limits.check_at_most("pairs of target and driver", n_pairs, limits.MOST_DIAGNOSED_PAIRS, remedy)
    limits.check_memory(max(of_targets, of_drivers) + _PAIR_BYTES * n_pairs, remedy)


def diagnose(
    obj: Labelled,
    *,
    target: Any = None,
    driver: Any = None,
    time: Hashable | Sequence[Hashable] = None,
    feature: Hashable = None,
    sample: Hashable | Sequence[Hashable] = None,
    freq: Any = None,
    na_values: Any = None,
) -> Diagnosis:
    """Find which other variables, and which cycles of time, go with each target's gaps.

    A finding rules out MCAR. No data can tell MAR from MNAR, since the missing values are unknown.

    Parameters
    ----------
    obj
        A DataArray, Dataset, DataTree, Series or DataFrame. Lazy input is computed.
    target
        By default, all measurements that have gaps.
    driver
        The labels to test; by default all other measurements, "hour", "weekday" and "season".
    time, feature, sample, freq, na_values
        As in `simulate`.

    Returns
    -------
    Diagnosis

    Examples
    --------
    >>> table = pd.DataFrame(np.random.default_rng(0).random((2000, 2)), columns=["a", "b"])
    >>> gappy = table.tsgap.simulate("mar", 0.2, driver="b", seed=0).data
    >>> bool(gappy.tsgap.diagnose().table.loc[("a", "b"), "auc"] > 0.8)
    True
    """
    container = open_container(obj, Reading(time, feature, sample, freq, na_values))
    cycles, named = ["hour", "weekday", "season"], None
    if driver is not None:
        listed = container.listed(driver)
        if "weekday" in container.names:  # Unlike an hour, it is seldom a part of the time.
            cycles.remove("weekday")
        named, cycles = [n for n in listed if n not in cycles], [n for n in listed if n in cycles]
    chosen, same = container.targets(target), named is None and target is None
    for name in named or ():
        if container.many and set(container.named(name)) <= set(container.names):
            continue
        if container.has_label(name):
            raise ValueError(
                f"The driver {name!r} labels the data, and diagnose tests only measurements. For "
                f"the share of gaps at each label, use isnull().groupby({name!r})."
            )
        if container.many:
            raise ValueError(unknown("measurement in driver:", name, container.names))
    driving = chosen if same else [] if named == [] else container.targets(named)
    _check_size(chosen, driving)
    every = list(planes_of(container, chosen))
    drivers = every if same else list(planes_of(container, driving))
    targets = [plane for plane in every if plane.n_missing]
    if not targets:
        raise ValueError(
            "No target has a missing value, so there is nothing to diagnose. If the gaps are "
            "absent rows, reindex the data to its expected times first."
        )
    if all(plane.n_absent > plane.n_missing for plane in targets):
        raise ValueError(
            "Most gaps are absent rows, and diagnose would see only the few NaN. Reindex the data "
            "to its expected times, as asfreq does; or pass freq=False for the NaN alone."
        )
    for name in cycles if driver is not None else ():
        if not any(name in plane.cycles for plane in targets):
            raise ValueError(
                f"The times are too coarse or too short to show the {name}. Leave it out."
            )
    return Diagnosis(container, targets, drivers, cycles)
