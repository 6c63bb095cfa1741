"""The fitted model. Its methods forward to the modules that do the work."""

from dataclasses import replace
from typing import Any, Self, Unpack

import pandas as pd
lazy from matplotlib.axes import Axes

from xr_tsgap import _checks as checks
from xr_tsgap._files import FilePath
from xr_tsgap._signatures import spell_out
from xr_tsgap.ks import display, plots
from xr_tsgap.ks.data.documents import write_document
from xr_tsgap.ks.data.reading import Reading, ReadingOptions
from xr_tsgap.ks.diagnostics import goodness, residuals, uncertainty
from xr_tsgap.ks.diagnostics.bootstrap import Bootstrap, MaskModel, Resampler, Statistic
from xr_tsgap.ks.diagnostics.identification import Identifiability, report
from xr_tsgap.ks.models.prediction import Prediction
from xr_tsgap.ks.reports import Reporting


class BLIMFit(Reporting):
    """A fitted model, from `fit_blim` or `fit_slm`.

    Methods that take `data` reuse the fit's `na_values` and counts column, and apply its treatment
    of blanks.

    Attributes
    ----------
    restarts
        The `Estimate` from each start, in order.
    """

    @property
    def discrepancy(self) -> float:
        """The mean number of answers by which a row differs from its nearest possible state."""
        return residuals.mean_discrepancy(self)

    def predict(
        self, data: Any, *, na_values: Any = None, presented: Any = None, groups: Any = None
    ) -> Prediction:
        """What each row of `data` says about its person's state, from the smoothed `model`.

        Parameters
        ----------
        data
            A DataFrame, a response matrix, an array in item order, or one person's answers as a
            Series or dict.
        na_values, presented, groups
            As for `BLIM.predict`.

        Returns
        -------
        Prediction

        Examples
        --------
        >>> structure = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
        >>> df = ks.simulate_blim(structure, 500, seed=0)
        >>> fit = df.ks.fit_blim(structure)
        >>> fit.predict({"a": 1, "b": 1, "c": 1}).state.item()
        '{a, b, c}'
        """
        return self.model.predict(data, na_values=na_values, presented=presented, groups=groups)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Estimates with standard errors and intervals, which follow any weights and clusters.

        The index is (parameter, label), and the columns are `estimate`, `std_error`, `lower`,
        `upper` and `status`. Only the status `"estimated"` has a standard error. The others are
        `"fixed"`, `"unidentified"`, `"boundary"` and, for a fit that is not at a maximum of the
        likelihood, `"no standard error"`.

        Parameters
        ----------
        level
            The confidence of the intervals.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> structure = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
        >>> df = ks.simulate_blim(structure, 500, seed=0)
        >>> fit = df.ks.fit_blim(structure)
        >>> fit.summary().loc[("beta", "a"), "status"]
        'estimated'
        """
        return uncertainty.summary(self, level)

    def identifiability(self) -> Identifiability:
        """Which parameters the data's masks and the constraints can tell apart.

        Returns
        -------
        Identifiability

        Examples
        --------
        >>> structure = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
        >>> df = ks.simulate_blim(structure, 500, seed=0)
        >>> fit = df.ks.fit_blim(structure)
        >>> fit.identifiability().identified
        False
        """
        return report(self.structure, self.spec, self.dependence, self.reading.group_labels)

    @spell_out(goodness.saturate, Reading.read)
    def gof(
        self, data: Any = None, **options: Unpack[goodness.GofOptions]
    ) -> goodness.GoodnessOfFit:
        """G2 against the saturated model; see `incomplete_gof`.

        Parameters
        ----------
        data
            Other responses; by default, those that were fitted.
        counts, na_values, presented, weights, groups
            As for `fit_blim`.
        tol, max_iter, max_patterns, max_memory_bytes
            As for `saturated_incomplete`.

        Returns
        -------
        GoodnessOfFit

        Examples
        --------
        >>> structure = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
        >>> df = ks.simulate_blim(structure, 500, seed=0)
        >>> fit = df.ks.fit_blim(structure)
        >>> fit.gof().G2 < 4
        True
        """
        return goodness.incomplete_gof(self, data, **options)

    @spell_out(Reading.read)
    def pearson(self, data: Any = None, **reading: Unpack[ReadingOptions]) -> float:
        """Pearson's X2 within the strata of masks; see `independent_mask_pearson`.

        Parameters
        ----------
        data
            Other responses; by default, those that were fitted.
        counts, na_values, presented, weights, groups
            As for `fit_blim`.

        Returns
        -------
        float

        Examples
        --------
        >>> structure = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
        >>> df = ks.simulate_blim(structure, 500, seed=0)
        >>> fit = df.ks.fit_blim(structure)
        >>> fit.pearson() < 4
        True
        """
        return goodness.independent_mask_pearson(self, data, **reading)

    @spell_out(Reading.read)
    def pair_residuals(self, data: Any = None, **reading: Unpack[ReadingOptions]) -> pd.DataFrame:
        """For each pair of items, the association observed and the one that the model expects.

        The columns are `n`, who answered both; their `observed` and `expected` log odds ratios;
        the residual `z`, with its p-value adjusted for the number of pairs; and `status`, which is
        `"not observed"` for a pair that nobody answered. A positive `z` says that the items go
        together more than the model allows. Only an ML fit has p-values.

        Parameters
        ----------
        data
            Other responses; by default, those that were fitted.
        counts, na_values, presented, weights, groups
            As for `fit_blim`.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> structure = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
        >>> df = ks.simulate_blim(structure, 500, seed=0)
        >>> fit = df.ks.fit_blim(structure)
        >>> bool(fit.pair_residuals()["p_adjusted"].min() > 0.05)
        True
        """
        fit = self.to_check(reading)
        sample = fit.sample_of(data, **reading)
        fit.require_people("A residual")
        return residuals.pair_residuals(fit, sample, max(fit.design_effect, 1))

    @spell_out(Reading.read)
    def log_loss(self, data: Any = None, **reading: Unpack[ReadingOptions]) -> float:
        """Minus the log likelihood of `data` for each cell that the model explains, in nats.

        Parameters
        ----------
        data
            Other responses; by default, those that were fitted.
        counts, na_values, presented, weights, groups
            As for `fit_blim`.

        Returns
        -------
        float

        Examples
        --------
        >>> structure = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
        >>> df = ks.simulate_blim(structure, 500, seed=0)
        >>> fit = df.ks.fit_blim(structure)
        >>> round(fit.log_loss(), 1)
        0.6
        """
        return self.log_loss_of(self.patterns_of(data, **reading))

    def bootstrap(
        self,
        n_replicates: int = 999,
        *,
        mask_model: MaskModel,
        statistic: Statistic = "G2",
        seed: checks.Seed = None,
        threads: int | None = None,
        progress: bool | None = None,
        saturated_options: dict[str, Any] | None = None,
    ) -> Bootstrap[Self]:
        """Test the fit by simulating from it and refitting with the same settings.

        Parameters
        ----------
        n_replicates
            The number of simulated samples.
        mask_model
            `"fixed"` repeats the observed masks, and `"empirical_independent"` resamples them.
            Both assume that masks are independent of responses. A function
            `(responses, items, rng) -> mask`, such as `mechanism_mask(...)`, may depend on them.
        statistic
            `"G2"`, or `"X2"`, which needs no saturated fit but takes no function as `mask_model`.
        seed
            Anything that `numpy.random.default_rng` takes. The threads never change the result.
        threads
            How many replicates may run at once; by default, as many as pay off.
        progress
            Whether to show a progress bar; by default, once the run has taken two seconds.
        saturated_options
            For every saturated fit: `tol`, `max_iter`, `max_patterns`, `max_memory_bytes`.

        Returns
        -------
        Bootstrap

        Examples
        --------
        >>> structure = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
        >>> df = ks.simulate_blim(structure, 500, seed=0)
        >>> fit = df.ks.fit_blim(structure)
        >>> len(fit.bootstrap(9, mask_model="fixed", seed=0).replicates)
        9
        """
        plan = Resampler(self.overall, mask_model, statistic, saturated_options or {})
        return replace(plan.run(n_replicates, seed, threads, progress), estimate=self)

    def simulate(self, n: int, seed: checks.Seed = None) -> pd.DataFrame:
        """Responses of `n` new people who see every item; blanks only if omissions are modelled.

        Parameters
        ----------
        n
            The number of people.
        seed
            Anything that `numpy.random.default_rng` takes.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> structure = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
        >>> df = ks.simulate_blim(structure, 500, seed=0)
        >>> fit = df.ks.fit_blim(structure)
        >>> fit.simulate(10).shape
        (10, 3)
        """
        return self.unsmoothed.simulate(n, seed)

    def plot_states(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the Hasse diagram, each state with an area that follows its probability.

        Parameters
        ----------
        ax
            Where to draw; by default, in a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> structure = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
        >>> df = ks.simulate_blim(structure, 500, seed=0)
        >>> fit = df.ks.fit_blim(structure)
        >>> ax = fit.plot_states()
        """
        return plots.plot_states(self, ax)

    def plot_errors(self, level: float = 0.95, ax: "Axes | None" = None) -> "Axes":
        """Draw each item's error rates with their intervals.

        Parameters
        ----------
        level
            The confidence of the intervals.
        ax
            Where to draw; by default, in a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> structure = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
        >>> df = ks.simulate_blim(structure, 500, seed=0)
        >>> fit = df.ks.fit_blim(structure)
        >>> ax = fit.plot_errors()
        """
        return plots.plot_errors(self, level, ax)

    def save(self, path: FilePath) -> None:
        """Write a JSON file that `ks.load` reads back. It includes the distinct response rows.

        Parameters
        ----------
        path
            The file to write.

        Examples
        --------
        >>> structure = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
        >>> df = ks.simulate_blim(structure, 500, seed=0)
        >>> fit = df.ks.fit_blim(structure)
        >>> fit.save("fit.json")
        """
        write_document(self.to_document(), path)

    def __repr__(self) -> str:
        return display.as_text(self)

    def _repr_html_(self) -> str:
        return display.as_html(self)


def predict_blim_incomplete(
    fit: BLIMFit, data: Any, *, na_values: Any = None, presented: Any = None
) -> Prediction:
    r"""The posterior :math:`P(K \mid R_O) \propto \pi_K \prod_{q \in O} P(R_q \mid K)` of each row.

    It uses the maximum likelihood values, without smoothing. Blanks are treated as in the fit.

    Parameters
    ----------
    fit
        A fitted model.
    data
        A DataFrame, a response matrix, an array in item order, or one person's answers as a Series
        or dict.
    na_values, presented
        As for `fit_blim`.

    Returns
    -------
    Prediction

    Examples
    --------
    >>> structure = ks.space_from_prerequisites(["a", "b", "c"], [("a", "b"), ("b", "c")])
    >>> df = ks.simulate_blim(structure, 500, seed=0)
    >>> fit = df.ks.fit_blim(structure)
    >>> ks.predict_blim_incomplete(fit, df).posterior.shape
    (500, 4)
    """
    return fit.unsmoothed.predict(data, na_values=na_values, presented=presented)
