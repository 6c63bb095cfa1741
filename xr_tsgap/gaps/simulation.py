"""Put gaps into xarray and pandas objects."""

from collections.abc import Hashable, Sequence
from typing import Any, Unpack

from xr_tsgap import _checks as checks
from xr_tsgap._signatures import spell_out
from xr_tsgap.gaps import options, recipe
from xr_tsgap.gaps.containers import Data, open_container
from xr_tsgap.gaps.options import MechanismName, PatternName, Settings
from xr_tsgap.gaps.patterns.base import Pattern
from xr_tsgap.gaps.result import Simulation
from xr_tsgap.gaps.scenario import Choices, prepare

_GENERAL = ("seed", *Choices._fields, "time", "feature", "sample")


@spell_out(*options.OWNERS)
def simulate(
    obj: Data,
    mechanism: MechanismName,
    missing_rate: float | Sequence[float],
    *,
    pattern: PatternName | Pattern = "pointwise",
    seed: checks.Seed = None,
    target: Any = None,
    driver: Any = None,
    where: Any = None,
    shared: Hashable | Sequence[Hashable] = None,
    like: Any = None,
    repeats: int | None = None,
    time: Hashable = None,
    feature: Hashable = None,
    sample: Hashable | Sequence[Hashable] = None,
    **settings: Unpack[Settings],
) -> Simulation[Data]:
    """Remove values from labelled data, for a chosen reason and in a chosen shape.

    The input is not changed. Lazy input gives lazy output. An option that the chosen mechanism and
    pattern do not use raises an error.

    Parameters
    ----------
    obj
        A DataArray, Dataset, Series or DataFrame.
    mechanism
        Why cells go: "mcar" (by chance), "mar" (with a driver) or "mnar" (with their own value).
    missing_rate
        The share of the eligible cells to remove. A list adds a `missing_rate` dimension.
    pattern
        How the gaps lie in time: "pointwise", "block", "monotone", "decay", "markov",
        "gilbert_elliott", "attrition" or "empirical"; or a `Pattern` of your own.
    seed
        Whatever `numpy.random.default_rng` takes. With None, the recipe records the one drawn.
    target
        The features, variables or columns to mask, or "all". By default, all but the drivers.
    driver
        For MAR: a label, a list of labels, a `{label: weight}` mapping, or a DataArray or Series.
    where
        Booleans, or the label of some. Only True cells can go.
    shared
        Dimensions or key columns whose series go missing together. "feature" means the targets.
    like
        For the empirical pattern: gappy data, a gap table, or gap lengths. By default,
        the data's own gaps.
    repeats
        Adds a `repeat` dimension of independent draws.
    time, feature, sample
        The time dimension or column, xarray's feature dimension, and a table's key columns.

    Other Parameters
    ----------------
    strength
        MAR and MNAR: how steeply the chance of going rises with the z-score.
    standardize
        MAR and MNAR: take z-scores within each "series", or "pooled" over a feature's samples.
    direction, base_rate
        MAR: whether high ("positive") or low driver values are at risk, and the least chance.
    mnar_mode
        MNAR: whether "high", "low" or "extreme" values are at risk.
    placement
        All patterns but pointwise and attrition: "uniform" places gaps without regard to the
        mechanism.
    block_len, block_frac
        Block: the length in steps or as a duration (10 steps by default), or as a share of the
        series. A pair gives a range.
    block_density
        Block: the share of the removed cells that go in blocks. The rest are scattered.
    decay_rate, decay_center
        Decay: how steeply the risk rises, and at what share of the series' time it is halfway.
    persist, burst_len
        Markov and Gilbert-Elliott: the chance that a burst goes on (0.8 by default), or its mean
        length in steps or as a duration.
    bad_loss, good_loss
        Gilbert-Elliott: the share of cells lost during a burst, and outside one.

    Returns
    -------
    Simulation
        The gappy `data`, its `mask`, the `injected` cells and the `recipe`.

    References
    ----------
    Rubin (1976), Inference and missing data, Biometrika 63.

    Examples
    --------
    >>> hours = pd.date_range("2024-01-01", periods=500, freq="h")
    >>> da = xr.DataArray(np.sin(np.arange(500) / 9), coords={"time": hours})
    >>> sim = da.tsgap.simulate("mcar", 0.12, pattern="block", block_len="6h", seed=1)
    >>> int(sim.injected.sum()), sim.rate
    (60, 0.12)
    """
    name, given = options.spelled_out(pattern, settings)
    kinds = options.kinds(mechanism, name)
    container = open_container(obj, time, feature, sample)
    cause, shape = options.build(*kinds, given, _GENERAL, container.time.measure)
    choices = Choices(target, driver, where, shared, like, repeats)
    scenario, seed = (
        prepare(container, cause, shape, missing_rate, choices),
        checks.whole_seed(seed),
    )
    return Simulation(
        container, scenario, scenario.draw(seed), recipe.record(scenario, seed, given)
    )
