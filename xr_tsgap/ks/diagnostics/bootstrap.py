"""The parametric bootstrap of G2 and X2."""

import math
import time
from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
lazy from tqdm.auto import tqdm

from xr_tsgap import _checks as checks
from xr_tsgap._messages import warn
from xr_tsgap._threads import thread_count, thread_map
from xr_tsgap.ks.core.blas import serial_blas
from xr_tsgap.ks.core.draws import draw_codes, draw_codes_by_group, draw_positions
from xr_tsgap.ks.core.exceptions import ConvergenceWarning, TooLargeError, UnfittableError
from xr_tsgap.ks.core.patterns import NOT_PRESENTED, Patterns, aggregate
from xr_tsgap.ks.data.cells import decode
from xr_tsgap.ks.data.labels import check_table_size, read_only
from xr_tsgap.ks.data.symptoms import refuse_routing
from xr_tsgap.ks.diagnostics import goodness
from xr_tsgap.ks.diagnostics.overfit import without_overfit
from xr_tsgap.ks.estimation.estimator import Estimate, best_of
from xr_tsgap.ks.estimation.fit import Fit
from xr_tsgap.ks.models.parameters import labels_of

type MaskFunction = Callable[[np.ndarray, Sequence[Hashable], np.random.Generator], Any]
MaskModel = Literal["fixed", "empirical_independent"] | MaskFunction
Statistic = Literal["G2", "X2"]
MASK_MODELS: tuple[Any, ...] = ("fixed", "empirical_independent")
MOST_REPLICATES = 1_000_000
MOST_KEPT_VALUES = 2**29
# Ctrl-C has to wait for the replicates that threads are running, so slower ones run one by one,
# each with threads of its own.
SLOW_REPLICATE_SECONDS = 1.0
# About this much of a replicate is Python, so more threads than that allows would only queue.
SECONDS_PER_THREAD = 0.015
TIMED_REPLICATES = 3  # The first may wait for the compiler, and any may be unusually hard.
TIE = 1e-6


class Replicate(NamedTuple):
    restarts: tuple[Estimate, ...] = ()
    value: float = math.nan
    saturated_converged: bool = False
    saturated_iterations: int = 0
    error: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap[Fitted: Fit]:
    """The replicates of a bootstrap, none of them discarded.

    Attributes
    ----------
    estimate
        The fit of the observed data.
    statistic
        `"G2"` or `"X2"`.
    observed
        Its value for the observed data.
    observed_gof
        The `GoodnessOfFit` of the observed data; None for X2.
    replicates
        One row for each: `G2`, `X2` (the one not asked for is NaN), `log_likelihood`,
        `converged`, `n_iterations`, `saturated_converged`, `saturated_iterations` and `error`.
    restart_replicates
        For each replicate, the `Estimate` from each start.
    p_value
        `(1 + replicates at least as large) / (1 + replicates)`. It is NaN unless every fit,
        observed or simulated, converged with a finite statistic.
    descriptive_tail_fraction
        The share of the finite replicates that are at least as large, capped fits included. It
        is for inspection, and no substitute for `p_value`.
    n_failed
        The replicates without a finite statistic.
    n_capped
        The replicates in which a fit stopped at `max_iter`.
    """

    estimate: Fitted
    statistic: str
    observed: float
    observed_gof: goodness.GoodnessOfFit | None
    replicates: pd.DataFrame
    restart_replicates: tuple[tuple[Estimate, ...], ...]
    p_value: float
    descriptive_tail_fraction: float
    n_failed: int
    n_capped: int

    @property
    def replicate_errors(self) -> tuple[str | None, ...]:
        """For each replicate, why it could not be fitted, or None."""
        return tuple(self.replicates["error"])

    @property
    def beta_replicates(self) -> pd.DataFrame:
        """Replicate by item; NaN for a failed replicate."""
        return self.parameter_replicates("beta")

    @property
    def eta_replicates(self) -> pd.DataFrame:
        """Replicate by item; NaN for a failed replicate."""
        return self.parameter_replicates("eta")

    @property
    def pi_replicates(self) -> pd.DataFrame:
        """Replicate by state; NaN for a failed replicate."""
        return self.parameter_replicates("pi")

    def parameter_replicates(self, name: str) -> pd.DataFrame:
        """The estimates of any parameter of the fit. Their spread does not identify it.

        The samples come from slightly smoothed values, so take intervals from `summary()`.

        Parameters
        ----------
        name
            Such as "beta" or "g".

        Returns
        -------
        pandas.DataFrame
            Replicate by label.

        Examples
        --------
        >>> structure = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
        >>> df = ks.simulate_blim(structure, 500, seed=0)
        >>> fit = df.ks.fit_blim(structure)
        >>> fit.bootstrap(9, mask_model="fixed").parameter_replicates("eta").shape
        (9, 3)
        """
        fit = self.estimate
        name = checks.choice("parameter", name, list(fit.named_values()))
        columns = labels_of(fit.structure, fit.spec, name)
        table = np.full((len(self.replicates), len(columns)), np.nan)
        for row, restarts in zip(table, self.restart_replicates, strict=True):
            if restarts:
                row[:] = best_of(restarts).named_values()[name]
        return pd.DataFrame(table, self.replicates.index, columns)

    def __repr__(self) -> str:
        return (
            f"<Bootstrap: {self.statistic} = {self.observed:.6g}, p = {self.p_value:.4g} from "
            f"{len(self.replicates):,} replicates ({self.n_failed} failed, {self.n_capped} capped)>"
        )


class Resampler[Fitted: Fit]:
    """A checked request, which draws and fits replicates."""

    def __init__(
        self, fit: Fitted, mask_model: MaskModel, statistic: str, saturated: dict[str, Any]
    ) -> None:
        fit.spec.require_states("The bootstrap")
        statistic = checks.choice("statistic", statistic, ["G2", "X2"])
        if not callable(mask_model):
            mask_model = checks.choice("mask_model", mask_model, MASK_MODELS)
        elif statistic == "X2":
            raise ValueError(
                "X2 assumes masks independent of the responses, so it takes no function as "
                "mask_model. Use 'fixed' or 'empirical_independent', or statistic='G2'."
            )
        if saturated and statistic == "X2":
            raise ValueError("X2 needs no saturated fit, so it takes no saturated_options.")
        fit.require_people("The bootstrap")
        if fit.sample.design is not None:
            raise ValueError(
                "The bootstrap simulates independent, equally weighted people, so it takes no "
                "weights or clusters. Use pair_residuals() and summary(), which follow the design."
            )
        refuse_routing(
            not callable(mask_model) and fit.is_routed,
            f"mask_model={mask_model!r} would pass almost any model",
            "Pass that rule as a function (responses, items, rng) -> observed, with "
            "statistic='G2'; or use pair_residuals()",
        )
        self.fit, self.mask_model, self.statistic = fit, mask_model, statistic
        self.saturated_options = saturated
        self.n_people = round(fit.n_respondents)
        check_table_size(self.n_people, len(fit.items))
        self.masks = fit.spec.treatment.masks(fit.patterns.answers)

    @cached_property
    def truth(self) -> np.ndarray:
        """It takes trial fits, so it waits until the request has passed all its checks."""
        return without_overfit(self.fit) if self.fit.smoothing else self.fit.vector

    @serial_blas
    def run(
        self, n_replicates: int, seed: Any, threads: int | None, progress: bool | None
    ) -> Bootstrap[Fitted]:
        fit = self.fit
        most = MOST_KEPT_VALUES // (len(fit.restarts) * (len(fit.vector) + 200))
        n_replicates = checks.whole("n_replicates", n_replicates, 1, min(most, MOST_REPLICATES))
        if threads is not None:
            threads = checks.whole("threads", threads, 1)
        gof = (
            goodness.incomplete_gof(fit, **self.saturated_options)
            if self.statistic == "G2"
            else None
        )
        entropy = checks.generator(seed).integers(2**63, size=2).tolist()
        # Closing the generator ends its threads, wherever Ctrl-C lands.
        with closing(self._replicates(n_replicates, entropy, threads)) as replicates:
            results = list(_with_progress(replicates, n_replicates, progress))
        return self._summarize(results, gof)

    def _replicates(self, n: int, entropy: list[int], threads: int | None) -> Generator[Replicate]:
        replicate, seconds = partial(self._replicate, entropy), math.inf
        for number in range(min(n, TIMED_REPLICATES)):
            start = time.perf_counter()
            result = replicate(number)
            seconds = min(seconds, time.perf_counter() - start)
            yield result
        if seconds > SLOW_REPLICATE_SECONDS:
            threads = 1
        threads = threads or min(thread_count(), 1 + int(seconds / SECONDS_PER_THREAD))
        batch = 16 * threads  # A short queue, since each waiting task takes memory.
        for number in range(TIMED_REPLICATES, n, batch):
            yield from thread_map(replicate, range(number, min(number + batch, n)), threads)

    def _replicate(self, entropy: list[int], number: int) -> Replicate:
        fit, rng = self.fit, np.random.default_rng([*entropy, number])
        patterns = self._sample(rng).informative()
        try:
            restarts = fit.estimator.run(patterns, rng)
        except UnfittableError as error:
            return Replicate(error=str(error))
        best = best_of(restarts)
        if self.statistic == "X2":
            return Replicate(restarts, goodness.pearson(fit.likelihood(patterns), best.vector))
        try:
            saturated = goodness.saturate(
                patterns, fit.items, fit.spec.treatment, **self.saturated_options
            )
        except TooLargeError as error:
            return Replicate(restarts, error=str(error))
        value = goodness.likelihood_ratio(best.log_likelihood, saturated, patterns)
        return Replicate(restarts, value, saturated.converged, saturated.n_iterations)

    def _sample(self, rng: np.random.Generator) -> Patterns:
        fit, (_, weights, groups) = self.fit, self.fit.patterns
        rows = np.repeat(np.arange(len(weights)), np.rint(weights).astype(int))
        if groups is None:
            codes = draw_codes(fit.spec, self.truth, self.n_people, rng)
        else:
            codes = draw_codes_by_group(fit.spec, self.truth, groups[rows], rng)
        if callable(self.mask_model):
            masks = self._call_mask_model(self.mask_model, codes, rng)
        elif self.mask_model == "fixed":
            masks = self.masks[rows]
        else:
            masks = self.masks[draw_positions(weights, self.n_people, rng)]
        answers = fit.spec.treatment.answers(np.where(masks, codes, NOT_PRESENTED))
        return aggregate(answers, np.ones(self.n_people), None if groups is None else groups[rows])

    def _call_mask_model(
        self, function: MaskFunction, codes: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        modelled = len(self.fit.spec.treatment.rates) > 1
        responses = np.where(codes < 0, np.nan, codes) if modelled else codes.astype(np.int64)
        masks = function(read_only(responses), self.fit.items, rng)
        if isinstance(masks, pd.DataFrame):
            masks = decode(masks, self.fit.items, flags="the result of mask_model") == 1
        masks = np.asarray(masks)
        if masks.dtype != bool or masks.shape != codes.shape:
            raise ValueError(
                f"mask_model returned {masks.dtype} of shape {masks.shape}; it must return "
                f"booleans of shape {codes.shape}, True where a cell is observed."
            )
        return masks

    def _summarize(
        self, results: list[Replicate], gof: goodness.GoodnessOfFit | None
    ) -> Bootstrap[Fitted]:
        fit, table = self.fit, _tabulate(results, self.statistic)
        observed = goodness.independent_mask_pearson(fit) if gof is None else gof.G2
        values = table[self.statistic].to_numpy()
        finite = np.isfinite(values)
        settled = table["converged"] & (table["saturated_converged"] | (gof is None))
        n_failed = int((~finite).sum())
        n_capped = int((~settled & table["error"].isna()).sum())
        # Equal samples must tie, although their fits agree only to the tolerance.
        n_larger = int((values[finite] >= observed - TIE * max(1.0, observed)).sum())
        usable = math.isfinite(observed) and bool(finite.any())
        fraction = n_larger / int(finite.sum()) if usable else math.nan
        resolved = (
            math.isfinite(observed) and fit.converged and (gof is None or gof.saturated.converged)
        )
        p_value = (1 + n_larger) / (1 + len(values))
        if n_failed or n_capped or not resolved:
            p_value = math.nan
            cause = f"{n_failed} replicates failed and {n_capped} stopped at max_iter"
            cause += "" if resolved else ", and the observed fit or its statistic is unresolved"
            warn(f"The p-value is NaN: {cause}. See the result's replicates.", ConvergenceWarning)
        return Bootstrap(
            estimate=fit,
            statistic=self.statistic,
            observed=observed,
            observed_gof=gof,
            replicates=table,
            restart_replicates=tuple(result.restarts for result in results),
            p_value=p_value,
            descriptive_tail_fraction=fraction,
            n_failed=n_failed,
            n_capped=n_capped,
        )


def _with_progress(replicates: Iterable[Replicate], n: int, progress: bool | None) -> Any:
    class Bar(tqdm):
        monitor_interval = 0  # Its watchdog thread would outlive the call.

    delay = 0 if progress else 2
    return Bar(replicates, "Bootstrap", n, leave=False, disable=progress is False, delay=delay)


def _tabulate(results: list[Replicate], statistic: str) -> pd.DataFrame:
    bests = [best_of(result.restarts) if result.restarts else None for result in results]
    index = pd.RangeIndex(len(results), name="replicate")
    columns = {
        "G2": math.nan,
        "X2": math.nan,
        "log_likelihood": [best.log_likelihood if best else math.nan for best in bests],
        "converged": [bool(best and best.converged) for best in bests],
        "n_iterations": [best.n_iterations if best else 0 for best in bests],
        "saturated_converged": [result.saturated_converged for result in results],
        "saturated_iterations": [result.saturated_iterations for result in results],
        "error": pd.Series([result.error for result in results], index, dtype=object),
    }
    return pd.DataFrame(columns | {statistic: [result.value for result in results]}, index)
