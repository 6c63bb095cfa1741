"""DataTrees. Each node is read as a Dataset, and a variable is named by its path."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import xarray as xr

from xr_tsgap._messages import listing, unknown
from xr_tsgap.gaps.containers.base import LabelledContainer, Reading, free_name
from xr_tsgap.gaps.containers.codes import DeclaredCodes
from xr_tsgap.gaps.containers.dimensions import NoTimeError
from xr_tsgap.gaps.containers.grids import DatasetContainer, is_lazy
from xr_tsgap.gaps.containers.runs import Runs
from xr_tsgap.gaps.containers.variables import LabelledVariable, Variable
from xr_tsgap.gaps.engine.backend import Cells

Paths = dict[Hashable, tuple[str, Hashable]]


def paths_of(tree: xr.DataTree) -> Paths:
    """For each variable's path from the root of `tree`, its node and its own name."""
    return {
        name if path == "." else f"{path}/{name}": (path, name)
        for path, node in tree.subtree_with_keys
        for name in node.data_vars
    }


class _Node(DatasetContainer):
    def __init__(self, tree: xr.DataTree, paths: Paths, path: str, reading: Reading) -> None:
        self.tree, self.paths, self.path = tree, paths, path
        obj, codes = tree[path].to_dataset(), reading.na_values
        if isinstance(codes, Mapping):
            held = {label: name for name in obj for label in (name, f"{path}/{name}")}
            codes = {held[name]: own for name, own in codes.items() if name in held}
        feature = reading.feature if reading.feature in (*obj.dims, False) else None
        super().__init__(obj, reading._replace(feature=feature, na_values=codes))

    def find(self, label: Hashable, role: str) -> xr.DataArray:
        path, name = self.paths.get(str(label).lstrip("/"), (self.path, label))
        if path == self.path or self.has_label(str(label)):
            return super().find(name, role)
        return self.tree[path].to_dataset()[name]

    def own_part(self, given: Any, role: str) -> Any:
        if not isinstance(given, xr.DataTree):
            return given
        with suppress(KeyError):
            if isinstance(node := given[self.path], xr.DataTree):
                return node.to_dataset()
        raise ValueError(f"{role} has no node {self.path!r}. Keep the data's own tree.")


class TreeContainer(LabelledContainer):
    many = True

    def __init__(self, obj: xr.DataTree, reading: Reading) -> None:
        self.obj, self.reading, self.paths = obj.copy(), reading, paths_of(obj)
        self._by_name: dict[Hashable, list[Hashable]] = {}
        for full, (_, name) in self.paths.items():
            self._by_name.setdefault(name, []).append(full)
        self.codes = DeclaredCodes(reading.na_values, self.paths | self._by_name)
        self.nodes: dict[str, _Node] = {}
        for path in dict.fromkeys(path for path, _ in self.paths.values()):
            with suppress(NoTimeError):
                self.nodes[path] = _Node(self.obj, self.paths, path, reading)
        if not self.nodes:
            raise ValueError("No node of the tree has a time dimension. Name it with time=.")
        dims = {dim for node in self.nodes.values() for dim in node.obj.dims}
        if reading.feature not in (None, False, *dims):
            raise ValueError(unknown("feature dimension", reading.feature, dims))
        self.time = next(iter(self.nodes.values())).time
        self.feature_name = free_name(
            {*dims, *(c for n in self.nodes.values() for c in n.obj.coords)}
        )

    @property
    def names(self) -> list[Hashable]:
        return list(self.paths)

    def has_label(self, name: str) -> bool:
        return any(node.has_label(name) for node in self.nodes.values())

    def named(self, label: Hashable) -> list[Hashable]:
        """A path names one variable, and a plain name every variable that has it."""
        if isinstance(label, str) and "/" in label:
            return [label.lstrip("/")]
        return self._by_name.get(label, [label])

    def common_stream(self, variable: Variable) -> tuple[str, ...]:
        return (self.paths[variable.name][0],)

    def _measurements(self) -> list[Hashable]:
        found = {(p, name) for p, node in self.nodes.items() for name in node.measurements()}
        self.passed = {
            full: self.nodes[path].passed[name] if path in self.nodes else "static"
            for full, (path, name) in self.paths.items()
        }
        return [full for full, place in self.paths.items() if place in found]

    def targets(
        self, target: Any, drivers: Sequence[Hashable] = ()
    ) -> list[tuple[LabelledVariable, Cells]]:
        if target is not None and not (isinstance(target, str) and target == "all"):
            target = [full for label in self.listed(target) for full in self.named(label)]
        drivers = [full for label in drivers for full in self.named(label)]
        timed = [full for full, (path, _) in self.paths.items() if path in self.nodes]
        names = self.choose("variable", target, drivers, timed, self._measurements)
        if not names:
            raise ValueError(f"None of {listing(self.paths)} holds measurements. Use target=.")
        places = [self.paths[full] for full in names]
        lazy = any(is_lazy(self.nodes[path].obj.variables[name]) for path, name in places)
        chosen: list[tuple[LabelledVariable, Cells]] = []
        for full, (path, name) in zip(names, places, strict=True):
            variable = self.nodes[path].variable(self.nodes[path].obj[name], lazy)
            variable.name = full
            chosen.append((variable, None))
        return chosen

    def _by_node(self, cells: Mapping[Any, Any], build: Callable[..., Any]) -> dict[str, Any]:
        parts: dict[str, dict[Any, Any]] = {}
        for variable, own in cells.items():
            parts.setdefault(self.paths[variable.name][0], {})[variable] = own
        return {path: build(self.nodes[path], own) for path, own in parts.items()}

    def _tree(self, base: xr.DataTree | None, changed: Mapping[str, xr.Dataset]) -> xr.DataTree:
        nodes = {} if base is None else {p: n.to_dataset() for p, n in base.subtree_with_keys}
        return xr.DataTree.from_dict(nodes | dict(changed), name=self.obj.name)

    def with_gaps(self, gappy: Mapping[LabelledVariable, Any], runs: Runs) -> xr.DataTree:
        changed = self._by_node(gappy, lambda node, own: node.with_gaps(own, runs))
        others = {path: node.obj.copy() for path, node in self.nodes.items()}
        return self._tree(self.obj, others | changed)

    def annotation(
        self, cells: Mapping[LabelledVariable, Any], runs: Runs, role: str
    ) -> xr.DataTree:
        return self._tree(None, self._by_node(cells, lambda n, own: n.annotation(own, runs, role)))

    def to_dataset(self, data: Any, flags: Mapping[str, Any], names: list[Hashable]) -> Any:
        by_node: dict[str, list[Hashable]] = {}
        for path, name in map(self.paths.__getitem__, names):
            by_node.setdefault(path, []).append(name)
        changed = {}
        for path, own in by_node.items():
            parts = {role: flag[path].to_dataset() for role, flag in flags.items()}
            changed[path] = self.nodes[path].to_dataset(data[path].to_dataset(), parts, own)
        return self._tree(data, changed)

    def select_run(self, obj: Any, labels: Mapping[str, Any]) -> Any:
        return next(iter(self.nodes.values())).select_run(obj, labels)

    def saved_as(self, saved: Any, name: Hashable, run: Mapping[str, Any]) -> tuple[Any, bool]:
        path, _, own = str(name).lstrip("/").rpartition("/")
        path = path or "."
        return self.nodes[path].saved_as(saved[path].to_dataset(), own, run)
