"""Put gaps into xarray and pandas objects."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any, Unpack

from xr_tsgap import _checks as checks
from xr_tsgap._collector import paused_for
from xr_tsgap._signatures import spell_out
from xr_tsgap.gaps import options, recipe
from xr_tsgap.gaps.containers import (
    Labelled,
    LabelledContainer,
    LabelledVariable,
    Reading,
    open_container,
)
from xr_tsgap.gaps.kernels.streams import STREAMS_VERSION
from xr_tsgap.gaps.options import AnyPattern, MechanismName, Settings
from xr_tsgap.gaps.preparing import prepare
from xr_tsgap.gaps.result import Simulation
from xr_tsgap.gaps.scenario import Choices, Scenario

_GENERAL = ("seed", *Choices._fields[:-2], *Reading._fields)


@spell_out(*options.OWNERS)
def simulate[Data: Labelled](
    obj: Data,
    mechanism: MechanismName,
    missing_rate: float | Sequence[float] | Mapping[Any, float],
    *,
    pattern: AnyPattern = "pointwise",
    seed: checks.Seed = None,
    target: Any = None,
    driver: Any = None,
    where: Any = None,
    shared: Hashable | Sequence[Hashable] = None,
    like: Any = None,
    repeats: int | None = None,
    time: Hashable | Sequence[Hashable] = None,
    feature: Hashable = None,
    sample: Hashable | Sequence[Hashable] = None,
    freq: Any = None,
    na_values: Any = None,
    streams_version: int = STREAMS_VERSION,
    **settings: Unpack[Settings],
) -> Simulation[Data]:
    """Remove values from labelled data, for a chosen reason and in a chosen shape.

    The input is not changed. Lazy input gives lazy output. An option that the chosen mechanism and
    pattern do not use raises an error.

    Parameters
    ----------
    obj
        A DataArray, Dataset, DataTree, Series or DataFrame.
    mechanism
        Why cells go: "mcar" (by chance), "mar" (with a driver) or "mnar" (with their own value).
    missing_rate
        The share of the eligible cells to remove. A list adds a `missing_rate` dimension, and a
        mapping gives each target its own.
    pattern
        How the gaps lie in time: "pointwise", "block", "monotone", "decay", "markov",
        "gilbert_elliott", "attrition", "empirical", "patch" or "transplant"; or a `Pattern` of
        your own.
    seed
        Whatever `numpy.random.default_rng` takes. With None, the recipe records the one drawn.
    target
        The features, variables or columns to mask, or "all". By default, all measurements but the
        drivers.
    driver
        For MAR: a label, a list of labels, a `{label: weight}` mapping, or a DataArray or Series.
    where
        Booleans, or the label of some. Only True cells can go.
    shared
        Dimensions or key columns whose series go missing together. "feature" means the targets.
    like
        For empirical, patch and transplant: gappy data to imitate; by default, the data itself.
        Empirical also takes a gap table, or gap lengths, perhaps by name.
    repeats
        Adds a `repeat` dimension of independent draws.
    time, feature, sample
        The time dimension or column, or the columns of a date's parts; the dimension or key that
        says what is measured; and a table's other key columns. By default `feature` is the one
        called feature, variable, parameter or channel; False says that there is none.
    freq
        When readings were due: an offset such as "B", all the times, or False if only NaN counts
        as missing. By default it is found from the times.
    na_values
        Numbers that mean "no value", or a mapping of those by variable. A usual code such as -9999
        raises unless it is listed; an empty list says that all values are real.
    streams_version
        1 gives the random numbers of release 0.1.

    Other Parameters
    ----------------
    strength
        MAR and MNAR: how steeply the chance of going rises with the z-score.
    standardize
        MAR and MNAR: take z-scores within each "series", or "pooled" over a feature's samples.
        "auto" pools for monotone and attrition, and for series of under five values.
    direction, base_rate
        MAR: whether high ("positive") or low driver values are at risk, and the least chance.
    scale_drivers
        MAR: standardize each of several drivers before their weighted mean is taken.
    mnar_mode
        MNAR: whether "high", "low" or "extreme" values are at risk.
    placement
        All patterns but pointwise, attrition and transplant: "uniform" places gaps without regard
        to the mechanism.
    spread
        Block, empirical and monotone: the series' losses differ at "random", or are "even".
    edges
        Block and empirical: a gap may "cross" the ends of a series, or must lie "inside".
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
    overrun
        Markov and Gilbert-Elliott: where the mechanism forces longer bursts, they are "balanced" by
        shorter ones elsewhere in the series, or "kept" as an excess.
    bad_loss, good_loss
        Gilbert-Elliott: the share of cells lost during a burst, and outside one.
    patch_size, patch_gain
        Patch: a size for each coordinate that patches reach along, in its unit; and how ragged they
        are, from 0 to 1. By default both are fitted to `like`; beside given sizes the gain is 0.6.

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
    reading = Reading(time, feature, sample, freq, na_values)
    choices = Choices(target, driver, where, shared, like, repeats, streams_version)
    with paused_for(obj):
        return run(*set_up(obj, reading, mechanism, missing_rate, pattern, choices, settings), seed)


def run(
    container: LabelledContainer, scenario: Scenario[LabelledVariable], seed: checks.Seed
) -> Simulation[Any]:
    seed = checks.whole_seed(seed)
    return Simulation(container, scenario, scenario.draw(seed), recipe.record(scenario, seed))


def set_up(
    obj: Labelled,
    reading: Reading,
    mechanism: Any,
    rate: Any,
    pattern: Any,
    choices: Choices,
    settings: Mapping[str, Any],
) -> tuple[LabelledContainer, Scenario[LabelledVariable]]:
    """Open the data, and check the arguments of `simulate` against it."""
    kinds, settings = options.kinds(mechanism, pattern), options.with_own_options(pattern, settings)
    container = open_container(obj, reading)
    build = partial(options.build, *kinds, settings, _GENERAL)
    cause, shape = build(container.time.measure)
    scenario = prepare(container, cause, shape, rate, choices, lambda time: build(time.measure)[1])
    scenario.recorded |= {name: settings[name] for name in shape.timed_options if name in settings}
    return container, scenario
