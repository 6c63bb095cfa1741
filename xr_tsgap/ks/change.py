"""A pretest and a posttest in one model, whose states are the pairs of a state before and after."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypedDict, Unpack

import numpy as np
import pandas as pd
from scipy.special import ndtri

from xr_tsgap import _checks as checks
from xr_tsgap._files import FilePath
from xr_tsgap._signatures import spell_out
from xr_tsgap.ks.core.rank import is_in_reach
from xr_tsgap.ks.data.documents import Document, write_document
from xr_tsgap.ks.data.labels import item_index, locate, per_item
from xr_tsgap.ks.data.pairing import OCCASIONS, paired, paired_items
from xr_tsgap.ks.data.reading import ReadingOptions
from xr_tsgap.ks.data.treatments import Missing
from xr_tsgap.ks.diagnostics.profiles import highest_mean
from xr_tsgap.ks.fitting import fit_blim
from xr_tsgap.ks.models.constraints import BLIMConstraints, specify
from xr_tsgap.ks.models.skills import Skills
from xr_tsgap.ks.result import BLIMFit
from xr_tsgap.ks.structures.pairs import BothTests
from xr_tsgap.ks.structures.states import KnowledgeStructure, Structure, as_structure


class _Fitting(TypedDict, total=False):
    missing: Missing
    n_restarts: int
    seed: checks.Seed
    tol: float
    max_iter: int


class ChangeOptions(ReadingOptions, _Fitting, total=False):
    clusters: Any


@dataclass(frozen=True, eq=False, repr=False)
class Change:
    """How people moved between the states from a pretest to a posttest.

    Attributes
    ----------
    structure, forgetting
        As given.
    joint
        The fit of both tests, whose items are `("before", item)` and `("after", item)`.
    """

    structure: KnowledgeStructure
    forgetting: bool
    joint: BLIMFit

    @property
    def _pairs(self) -> tuple[np.ndarray, ...]:
        both: Any = self.joint.structure
        return both.pairs

    @property
    def _masses(self) -> np.ndarray:
        """State before by state after."""
        table = np.zeros((len(self.structure),) * 2)
        table[self._pairs] = self._of_pairs
        return table

    @property
    def _of_pairs(self) -> np.ndarray:
        return self.joint.named_values()["pi"]

    @property
    def pi_before(self) -> pd.Series:
        """By state, its probability at the pretest."""
        return pd.Series(self._masses.sum(axis=1), self.structure.labels, name="pi_before")

    @property
    def pi_after(self) -> pd.Series:
        """By state, its probability at the posttest, had everyone taken it."""
        return pd.Series(self._masses.sum(axis=0), self.structure.labels, name="pi_after")

    @property
    def transition(self) -> pd.DataFrame:
        """From each state before, the chance of each state after. NaN if nobody started there."""
        masses, labels = self._masses, self.structure.labels
        before = masses.sum(axis=1, keepdims=True)
        before[before * self.joint.n_informative < 1e-3] = np.nan
        return pd.DataFrame(masses / before, *(labels.rename(name) for name in OCCASIONS))

    @property
    def beta(self) -> pd.Series:
        """By item, the careless errors of both tests."""
        return self._by_item(self.joint.beta.to_numpy(), "beta")

    @property
    def eta(self) -> pd.Series:
        """By item, the lucky guesses of both tests."""
        return self._by_item(self.joint.eta.to_numpy(), "eta")

    @property
    def log_likelihood(self) -> float:
        """Of both tests together."""
        return self.joint.log_likelihood

    @property
    def gain(self) -> float:
        """The mean number of items mastered after, minus that before."""
        return float(self._of_pairs @ self._gains)

    @cached_property
    def gain_by_item(self) -> pd.DataFrame:
        """By item, the `gain` in the share of people who master it.

        `lower` and `upper` hold its 95% interval, found as in `gain_interval`. They take
        some fits each, and are NaN with fractional counts.
        """
        mastered = self.structure.table.astype(float)
        return self._gain_table(mastered, mastered, item_index(self.structure.items))

    @cached_property
    def gain_by_skill(self) -> pd.DataFrame:
        """The same by skill, for the share of people whose state shows that they have it.

        Where a state leaves a skill open, the interval covers all that it could hide.
        """
        skills = Skills.of(self.structure)
        return self._gain_table(skills.certain, skills.possible, skills.labels)

    def _gain_table(
        self, certain: np.ndarray, possible: np.ndarray, labels: pd.Index
    ) -> pd.DataFrame:
        (before, after), masses = self._pairs, self._of_pairs
        rows = []
        for shown, held in zip(certain.T, possible.T, strict=True):
            least = (shown[after] - held[before]).clip(-1 if self.forgetting else 0)
            interval = np.nan, np.nan
            if self.joint.whole_counts:
                interval = self._interval(least, held[after] - shown[before], 0.95, [])
            rows.append((masses @ (shown[after] - shown[before]), *interval))
        return pd.DataFrame(rows, labels, ["gain", "lower", "upper"])

    @property
    def gain_by_group(self) -> pd.Series:
        """The `gain` of each group. Only from a fit with `groups`."""
        groups = self.joint.reading.group_index
        masses = self.joint.spec.masses_by_group(self.joint.vector)
        return pd.Series(masses @ self._gains, groups, name="gain")

    def gain_interval(
        self, level: float = 0.95, group: Any = None, versus: Any = None
    ) -> tuple[float, float]:
        """The profile likelihood interval of `gain`, which follows any weights and clusters.

        Where the model is not identified, it covers all the gains that fit equally well.

        Parameters
        ----------
        level
            The confidence.
        group
            Give that of one group's gain.
        versus
            Subtract this group's gain, such as that of the controls.

        Returns
        -------
        tuple of float

        References
        ----------
        Susko (2013), Biometrika 100.

        Examples
        --------
        >>> structure = ks.space_from_prerequisites(["a", "b"], [("a", "b")])
        >>> pre = ks.simulate_blim(structure, 300, pi=[0.6, 0.3, 0.1], seed=0)
        >>> post = ks.simulate_blim(structure, 300, pi=[0.1, 0.3, 0.6], seed=1)
        >>> ks.fit_change(structure, pre, post).gain_interval()[0] > 0
        True
        """
        if versus is not None and (group is None or group == versus):
            raise ValueError("Name another group as group=, to compare with versus.")
        named = [one for one in (group, versus) if one is not None]
        return self._interval(self._gains, self._gains, level, named)

    def _interval(
        self, least: np.ndarray, most: np.ndarray, level: float, groups: list[Any]
    ) -> tuple[float, float]:
        """For a mean over the pairs of states, each of which has a value between these two.

        It is that of all, of one of the `groups`, or of the first minus the second.
        """
        fit = self.joint if groups else self.joint.overall
        fit.require_people("An interval")
        shares, numbers = np.array(fit.spec.group_shares), []
        if groups:
            shares = np.zeros_like(shares)
            numbers = locate(groups, fit.reading.group_index, "group")
            shares[numbers] = (1, -1)[: len(groups)]
        for_few_clusters = (fit.critical_value(level, numbers) / ndtri((1 + level) / 2)) ** 2
        likelihood = fit.likelihood(fit.patterns.informative())
        # Where the rank is too costly, any free rate may be unidentified.
        has_rank = is_in_reach(fit.spec)
        on_ridge = fit.dependence.unidentified(fit.spec) if has_rank else fit.spec.free

        def design_effect(values: np.ndarray) -> float:
            if fit.sample.design is None:
                return 1.0
            by_row = fit.likelihood(fit.patterns).map_posteriors(
                fit.vector, lambda _, p, __: p @ values
            )
            sways = np.concatenate(list(by_row))
            if groups:
                means, own = fit.spec.masses_by_group(fit.vector) @ values, fit.patterns.groups
                sways = (sways - means[own]) * (shares / fit.spec.group_shares)[own]
            return fit.sample.design_effect_of(sways)

        def highest(values: np.ndarray) -> float:
            slopes = np.outer(shares, values)
            effect = max(design_effect(values), 1) * for_few_clusters
            return highest_mean(likelihood, fit.vector, slopes, level, effect, on_ridge)

        return 0.0 - highest(-least), highest(most)

    @property
    def _gains(self) -> np.ndarray:
        (before, after), sizes = self._pairs, self.structure.table.sum(axis=1, dtype=float)
        return sizes[after] - sizes[before]

    def _by_item(self, values: np.ndarray, name: str) -> pd.Series:
        return pd.Series(
            values[: self.structure.n_items], item_index(self.structure.items), name=name
        )

    def save(self, path: FilePath) -> None:
        """Write a JSON file that `ks.load` reads back. It includes the distinct response rows.

        Parameters
        ----------
        path
            The file to write.

        Examples
        --------
        >>> structure = ks.space_from_prerequisites(["a", "b"], [("a", "b")])
        >>> df = ks.simulate_blim(structure, 300, seed=0)
        >>> ks.fit_change(structure, df, df).save("change.json")
        """
        saved = {"forgetting": self.forgetting, "joint": self.joint.to_document()["fit"]}
        write_document(self.structure.to_document() | {"change": saved}, path)

    @classmethod
    def from_document(cls, structure: KnowledgeStructure, saved: Document) -> Self:
        both = BothTests.of(structure, saved["forgetting"])
        return cls(structure, saved["forgetting"], BLIMFit.from_document(both, saved["joint"]))

    def __repr__(self) -> str:
        before = self.pi_before @ self.structure.table.sum(axis=1)
        return (
            f"<Change of {self.joint.n_informative:,.10g} people: from {before:.2f} to "
            f"{before + self.gain:.2f} of {self.structure.n_items} items, a gain of "
            f"{self.gain:.2f}>"
        )


@spell_out(fit_blim)
def fit_change(
    structure: Structure,
    pre: Any,
    post: Any,
    *,
    forgetting: bool = True,
    constraints: BLIMConstraints | None = None,
    **options: Unpack[ChangeOptions],
) -> Change:
    """Fit a pretest and a posttest together, with the same error rates in both.

    The rows are paired by their index. Someone without a row or without any answer in one test did
    not take it, unless `presented` says so. Their other test still counts, so dropout may depend on
    the pretest. Columns of counts, weights, clusters or groups are read from the pretest, or else
    from the posttest.
    `presented` may be a tuple, with one table for each test.

    Parameters
    ----------
    structure, constraints
        As for `fit_blim`, but without `pi_fixed`.
    pre
        The pretest, as a DataFrame or a response matrix.
    post
        The posttest, with the same item labels.
    forgetting
        False allows only the moves in which no item is lost.

    Returns
    -------
    Change

    References
    ----------
    Stefanutti, Anselmi and Robusto (2011), Applied Psychological Measurement 35.

    Examples
    --------
    >>> structure = ks.space_from_prerequisites(["a", "b"], [("a", "b")])
    >>> pre = pd.DataFrame({"a": [0, 1, 1], "b": [0, 0, 0]}, ["Ann", "Bo", "Cy"])
    >>> post = pd.DataFrame({"a": [1, 1], "b": [0, 1]}, ["Ann", "Cy"])
    >>> exact = ks.BLIMConstraints(beta_fixed=0, eta_fixed=0)
    >>> round(ks.fit_change(structure, pre, post, constraints=exact).gain, 3)
    1.0
    """
    structure, forgetting = as_structure(structure), checks.flag("forgetting", forgetting)
    if unknown := options.keys() - ChangeOptions.__annotations__:
        raise TypeError(f"fit_change takes no {', '.join(sorted(unknown))}.")
    both, shared = BothTests.of(structure, forgetting), _shared(structure, constraints)
    responses = paired(pre, post, structure.items, options)
    fitting: dict[str, Any] = {k: v for k, v in options.items() if k in _Fitting.__annotations__}
    return Change(structure, forgetting, fit_blim(both, responses, constraints=shared, **fitting))


def _shared(structure: KnowledgeStructure, given: BLIMConstraints | None) -> BLIMConstraints:
    """The caller's constraints on the pretest, and each item's rates equal in the posttest."""
    specify(structure, given, "ignore")  # Any error then names the caller's own items.
    given, items, first = given or BLIMConstraints(), structure.items, OCCASIONS[0]
    if given.pi_fixed is not None:
        raise ValueError("fit_change estimates the states' probabilities; leave pi_fixed out.")
    rules: dict[str, Any] = {}
    for name in "beta", "eta":
        fixed, groups = getattr(given, f"{name}_fixed"), getattr(given, f"{name}_equal")
        values = per_item({} if fixed is None else fixed, items, name, np.nan)
        rules[f"{name}_fixed"] = {
            (first, q): v for q, v in zip(items, values, strict=True) if v >= 0
        }
        rules[f"{name}_equal"] = [paired_items(group) for group in (*groups, *zip(items))]
    return BLIMConstraints(**rules)
