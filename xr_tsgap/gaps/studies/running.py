"""Carry out a study's runs: in series, on an executor, or on a dask cluster."""

import pickle
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import suppress
from itertools import groupby
from typing import Any

lazy import distributed

from xr_tsgap.gaps.studies.study import Key, Record, Study


def check_executor(executor: Any) -> None:
    if not (executor is None or isinstance(executor, Executor) or hasattr(executor, "scatter")):
        raise TypeError(
            f"executor is {executor!r}; give a concurrent.futures executor, such as "
            "ProcessPoolExecutor(4), or a dask Client."
        )


def finished(
    study: Study, keys: Sequence[Key], executor: Any, drawn: Mapping[Any, Any]
) -> Generator[tuple[Key, Record]]:
    """Each run as it ends. `drawn` holds gaps that need no drawing again."""
    if executor is None:
        for draw, own in groupby(keys, lambda key: key[:2]):
            yield from study.run(draw[0], draw[1], [key.imputer for key in own], drawn.get(draw))
        return
    parcel: Any = study if isinstance(executor, ThreadPoolExecutor) else _packed(study)
    completed, options = as_completed, {}
    if hasattr(executor, "scatter"):
        completed, options = distributed.as_completed, {"pure": False}
        parcel = executor.scatter(parcel, hash=False)
    futures = [executor.submit(_run, parcel, key, **options) for key in keys]
    try:
        for future in completed(futures):
            yield future.result()
    finally:
        for future in futures:
            future.cancel()


def _packed(study: Study) -> bytes:
    dumps = pickle.dumps
    with suppress(ImportError):
        from cloudpickle import dumps  # type: ignore[no-redef]
    try:
        return dumps(study)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise TypeError(
            f"The study cannot be sent to other processes ({error}). Define its functions at the "
            "top of a module, install cloudpickle for lambdas, or use a ThreadPoolExecutor."
        ) from error


def _run(parcel: Study | bytes, key: Key) -> tuple[Key, Record]:
    study = pickle.loads(parcel) if isinstance(parcel, bytes) else parcel
    return next(study.run(key.scenario, key.repeat, [key.imputer]))
