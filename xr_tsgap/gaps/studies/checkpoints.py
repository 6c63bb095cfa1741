"""A folder that keeps each finished run of a study."""

import json
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from xr_tsgap._files import FilePath, replacing
from xr_tsgap.gaps.evaluation import files
from xr_tsgap.gaps.evaluation.tables import ScoreTable
from xr_tsgap.gaps.studies.fingerprints import fingerprint
from xr_tsgap.gaps.studies.study import Key, Record, Study

_MANIFEST, FORMAT_VERSION = "study.json", 1


def stored_seed(folder: FilePath) -> int | None:
    path = Path(folder, _MANIFEST)
    return int(json.loads(path.read_bytes())["seed"]) if path.exists() else None


class Checkpoint:
    def __init__(self, folder: FilePath, study: Study, first_gaps: Mapping[Hashable, Any]) -> None:
        """`first_gaps` tells each scenario from others: by its recipe and the cells of one draw."""
        self.folder, self.study = Path(folder), study
        self.imputers = {name: fingerprint(own) for name, own in study.imputers.items()}
        ours = {
            "format": FORMAT_VERSION,
            "data": fingerprint(study.obj),
            "seed": str(study.seed),
            "scenarios": fingerprint({repr(name): own for name, own in first_gaps.items()}),
            "scores": fingerprint(study.scoring),
            "statistics": fingerprint({repr(name): truth for name, truth in study.truths.items()}),
        }
        path = self.folder / _MANIFEST
        if path.exists():
            theirs = json.loads(path.read_bytes())
            for name in ours:
                if ours[name] != theirs.get(name):
                    raise ValueError(
                        f"The checkpoint {str(folder)!r} was made with other {name}. Pass the same "
                        "as then, or choose another folder."
                    )
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        if any(self.folder.glob("run-*.nc")):
            raise ValueError(
                f"{str(folder)!r} holds runs but no {_MANIFEST}. Choose another folder."
            )
        with replacing(path) as draft:
            draft.write_text(json.dumps(ours, indent=1), "utf-8")

    def _path(self, key: Key) -> Path:
        return self.folder / f"run-{fingerprint([*key, self.imputers[key.imputer]])}.nc"

    def keep(self, key: Key, record: Record) -> None:
        """A failed run is not kept, so that a later call tries it again."""
        if record.error is not None:
            return
        parts = {
            f"table{i}": xr.Dataset(
                {"values": (["score", *axes], values)}, {n: ([n], own) for n, own in axes.items()}
            )
            for i, (values, axes) in enumerate(record.tables)
        }
        statistics = [
            record.statistics[name].ravel().tolist() for name in sorted(record.statistics, key=repr)
        ]
        files.write(self._path(key), parts, [statistics, *record[2:]])

    def find(self, key: Key) -> Record | None:
        if not (path := self._path(key)).exists():
            return None
        parts, (statistics, *rest) = files.read(path)
        arrays = (part["values"] for part in parts.values())
        tables = [
            ScoreTable(one.values, {dim: one.get_index(dim) for dim in one.dims[1:]})
            for one in arrays
        ]
        truths = self.study.truths
        named = zip(sorted(truths, key=repr), statistics, strict=True)
        return Record(
            tables, {name: np.reshape(own, truths[name].shape) for name, own in named}, *rest
        )
