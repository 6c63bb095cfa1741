"""The methods of a fit from which a report is written. They forward to `diagnostics`."""

from collections.abc import Hashable, Iterable
from typing import Any, Unpack

import pandas as pd

from xr_tsgap import _checks as checks
from xr_tsgap._signatures import spell_out
from xr_tsgap.ks.data.reading import Reading, ReadingOptions
from xr_tsgap.ks.diagnostics import accuracy, groups, prevalence
from xr_tsgap.ks.diagnostics.item_fit import item_fit
from xr_tsgap.ks.diagnostics.uncertainty import Diagnosed


class Reporting(Diagnosed):
    @property
    def pi_by_group(self) -> pd.DataFrame:
        """State by group, the probability of the state. Only from a fit with `groups`."""
        return self.unsmoothed.pi_by_group

    @property
    def g_by_group(self) -> pd.DataFrame:
        """Item by group, the SLM's `g`, averaged over each group's levels."""
        return self.unsmoothed.g_by_group

    @property
    def skill_prevalence(self) -> pd.DataFrame:
        """By skill, the share of people who have it, with the columns of `summary`.

        Profiles that give one state split it evenly. `least` and `most` are the shares under the
        extreme splits, and the 95% interval covers both. They are NaN where not identified.
        """
        return prevalence.prevalence(self.overall, by_group=False)

    @property
    def skill_prevalence_by_group(self) -> pd.DataFrame:
        """The same for each group, on an index of (group, skill)."""
        return prevalence.prevalence(self, by_group=True)

    @spell_out(Reading.read)
    def classification_accuracy(
        self, data: Any = None, **reading: Unpack[ReadingOptions]
    ) -> accuracy.ClassificationAccuracy:
        """How often the calls of `predict` are right, if the model holds.

        A small sample makes a fit too sure of its calls. With listed states, a few fits of
        simulated samples measure that excess, and it is taken off. The calls of an MD or MDML fit
        are judged by an ML fit, since those methods understate the error rates.

        Parameters
        ----------
        data
            Other responses; by default, those that were fitted.
        counts, na_values, presented, weights, groups
            As for `fit_blim`.

        Returns
        -------
        ClassificationAccuracy

        References
        ----------
        Wang, Song, Chen, Meng and Ding (2015), Journal of Educational Measurement 52.

        Examples
        --------
        >>> q = pd.DataFrame({"add": [1, 1, 0, 0, 1], "carry": [0, 0, 1, 1, 1]}, list("abcde"))
        >>> structure = ks.KnowledgeStructure.from_qmatrix(q)
        >>> df = ks.simulate_blim(structure, 500, seed=0)
        >>> df.ks.fit_blim(structure).classification_accuracy().skills.round(1).tolist()
        [0.9, 0.9]
        """
        return accuracy.classification_accuracy(
            self, self.patterns_of(data, **reading), data is not None
        )

    def item_fit(self) -> pd.DataFrame:
        """For each item, how well its answers follow from each person's other answers.

        The columns are `n`, who answered it; the `observed` share of right answers, and that
        `expected` from their mastery; the `discrimination`, `1 - beta - eta`; and `z`, with its
        p-value adjusted for the number of items.

        A positive `z` says that those who do well elsewhere solve the item more often than
        its mastery explains, as when it needs a skill that the structure does not give it.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> q = pd.DataFrame({"add": [1, 1, 0, 0, 1], "carry": [0, 0, 1, 1, 1]}, list("abcde"))
        >>> structure = ks.KnowledgeStructure.from_qmatrix(q)
        >>> df = ks.simulate_blim(structure, 500, seed=0)
        >>> bool(df.ks.fit_blim(structure).item_fit()["p_adjusted"].min() > 0.05)
        True
        """
        self.require_people("A test of item fit")
        fit = self.overall
        return item_fit(fit, fit.patterns.informative(), max(fit.design_effect, 1))

    def compare_groups(self, n_replicates: int = 1999, seed: checks.Seed = 0) -> groups.GroupTest:
        """Test whether the groups have the same prior, allowing for any weights and clusters.

        Parameters
        ----------
        n_replicates
            The draws of random signs. The p-value is at least `1 / (n_replicates + 1)`.
        seed
            Anything that `numpy.random.default_rng` takes.

        Returns
        -------
        GroupTest

        References
        ----------
        Kline and Santos (2012), Journal of Econometric Methods 1.

        Examples
        --------
        >>> q = pd.DataFrame({"add": [1, 1, 0, 0, 1], "carry": [0, 0, 1, 1, 1]}, list("abcde"))
        >>> structure = ks.KnowledgeStructure.from_qmatrix(q)
        >>> df = ks.simulate_blim(structure, 500, seed=0)
        >>> df.ks.fit_blim(structure, groups=df.index % 2).compare_groups().p_value > 0.05
        True
        """
        n_replicates = checks.whole("n_replicates", n_replicates, 19, 100_000)
        return groups.compare_groups(self, n_replicates, checks.generator(seed))

    def next_item(
        self,
        answers: Any = None,
        *,
        confidence: float | None = None,
        items: Iterable[Hashable] | None = None,
        groups: Any = None,
    ) -> Hashable | None:
        """The item to ask next, from the smoothed `model`.

        Parameters
        ----------
        answers, confidence, items, groups
            As for `BLIM.next_item`.

        Returns
        -------
        Hashable or None

        Examples
        --------
        >>> q = pd.DataFrame({"add": [1, 1, 0, 0, 1], "carry": [0, 0, 1, 1, 1]}, list("abcde"))
        >>> structure = ks.KnowledgeStructure.from_qmatrix(q)
        >>> df = ks.simulate_blim(structure, 500, seed=0)
        >>> df.ks.fit_blim(structure).next_item({"a": 1, "b": 1}, items=["a", "c"])
        'c'
        """
        return self.model.next_item(answers, confidence=confidence, items=items, groups=groups)
