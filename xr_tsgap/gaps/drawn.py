"""A simulation in the terms of the engine, and the pictures that it can draw of itself."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import xarray as xr
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from xr_tsgap._messages import unknown
from xr_tsgap.gaps.containers import LabelledContainer, LabelledVariable
from xr_tsgap.gaps.containers.runs import Runs
from xr_tsgap.gaps.diagnostics import maps, plots
from xr_tsgap.gaps.engine.request import Outcome
from xr_tsgap.gaps.kernels.blanking import checksum


class Drawn(NamedTuple):
    """A simulation in the terms of the engine, for the code that scores and plots it."""

    container: LabelledContainer
    runs: Runs
    outcomes: dict[LabelledVariable, Outcome]
    checksums: dict[LabelledVariable, list[int | None]]
    like: Any = None

    def require_unchanged(self) -> None:
        """The truth is the input itself, since a copy would double the memory."""
        for variable, outcome in self.outcomes.items():
            for cells, before in zip(outcome.injected, self.checksums[variable], strict=True):
                if before is not None and checksum(variable.values, cells) != before:
                    raise ValueError(
                        "The input was changed in place after the simulation, so the removed "
                        "values are lost. Change a copy, or make the change before you simulate."
                    )

    def each_run(self) -> Iterator[tuple[dict[str, Any], list[tuple[LabelledVariable, Any]]]]:
        """Each run's labels, and the cells that it took from each variable."""
        for number, labels in enumerate(self.runs.each()):
            yield labels, [(one, done.injected[number]) for one, done in self.outcomes.items()]


class Plotting:
    drawn: Drawn

    def _one_run(self, selection: Mapping[str, Any]) -> tuple[Any, Any, dict[str, Any]]:
        """The labels and cells of the selected or first run, and the rest of the selection."""
        for name, labels in self.drawn.runs.items():
            if name in selection and selection[name] not in labels:
                raise ValueError(unknown(name, selection[name], labels.tolist()))
        rest = {name: label for name, label in selection.items() if name not in self.drawn.runs}
        return next(
            (labels, cells, rest)
            for labels, cells in self.drawn.each_run()
            if all(selection.get(name, label) == label for name, label in labels.items())
        )

    def plot(self, ax: "Axes | None" = None, **selection: Any) -> "Axes":
        """A raster of old and injected gaps, one row for each series.

        Labels narrow it, as in `station="Dongsi"` or `time=slice("2015-01", "2015-03")`.

        Parameters
        ----------
        ax
            Where to draw; by default, on the current axes.
        **selection
            Labels that narrow the picture, by dimension or key.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> sim = pd.Series(np.sin(np.arange(200) / 9)).tsgap.simulate("mcar", 0.2, seed=0)
        >>> ax = sim.plot()
        """
        _, cells, rest = self._one_run(selection)
        return plots.raster(self.drawn.container, cells, rest, ax)

    def plot_series(self, filled: Any = None, ax: "Axes | None" = None, **selection: Any) -> "Axes":
        """Draw the first series with injected gaps in the selection: its truth and its fill.

        Parameters
        ----------
        filled
            One filled copy of `data`, or a mapping from names to several.
        ax
            Where to draw; by default, on the current axes.
        **selection
            Labels that narrow the picture, by dimension or key.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> sim = pd.Series(np.sin(np.arange(200) / 9)).tsgap.simulate("mcar", 0.2, seed=0)
        >>> ax = sim.plot_series(sim.data.interpolate())
        """
        self.drawn.require_unchanged()
        labels, cells, rest = self._one_run(selection)
        fills = {} if filled is None else filled
        if isinstance(fills, (xr.Dataset, xr.DataTree)) or not isinstance(fills, Mapping):
            fills = {"filled": filled}
        fills = {
            name: self.drawn.container.select_run(fill, labels) if labels else fill
            for name, fill in fills.items()
        }
        return plots.series(self.drawn.container, cells, fills, rest, ax)

    def plot_gap_lengths(
        self, real: Any = None, ax: "Axes | None" = None, **selection: Any
    ) -> "Axes":
        """Draw the share of missing cells in gaps of at least each length, real and simulated.

        Parameters
        ----------
        real
            What `like` takes; by default, the input's own gaps.
        ax
            Where to draw; by default, on the current axes.
        **selection
            Labels that narrow the picture, by dimension or key.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> sim = pd.Series(np.sin(np.arange(200) / 9)).tsgap.simulate("mcar", 0.2, seed=0)
        >>> ax = sim.plot_gap_lengths(real=[1, 1, 2, 8])
        """
        _, cells, rest = self._one_run(selection)
        return plots.gap_lengths(self.drawn.container, cells, real, rest, ax)

    def plot_map(self, ax: "Axes | None" = None, **selection: Any) -> "Axes":
        """A map of the old and injected gaps at one time, as in `time="2017-05-16"`.

        By default it is the first time with injected gaps.

        Parameters
        ----------
        ax
            Where to draw; by default, on the current axes.
        **selection
            The time, and labels of any further dimension or key.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> grid = xr.DataArray(np.ones((2, 9, 9)), dims=["time", "y", "x"])
        >>> ax = grid.tsgap.simulate("mcar", 0.2).plot_map(time=1)
        """
        _, cells, rest = self._one_run(selection)
        return maps.gap_map(self.drawn.container, cells, rest, ax)

    def plot_beside(self, real: Any = None, **selection: Any) -> "Figure":
        """Real beside simulated gaps: as maps, or else as rasters, and by their lengths.

        Parameters
        ----------
        real
            Gappy data; by default, the simulation's `like`, or else its input.
        **selection
            Labels that narrow the simulated gaps. All but the time narrow the real ones too.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> data = pd.Series(np.arange(200.0)).where(lambda x: x % 50 > 5)
        >>> figure = data.tsgap.simulate("mcar", 0.2, pattern="empirical").plot_beside()
        """
        _, cells, rest = self._one_run(selection)
        return maps.beside(
            self.drawn.container, cells, self.drawn.like if real is None else real, rest
        )
