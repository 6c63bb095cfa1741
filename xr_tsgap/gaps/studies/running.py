"""Carry out a study's runs: in series, on an executor, or on a dask cluster."""

import pickle
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import suppress
from itertools import groupby
from typing import Any

lazy import cloudpickle
lazy import distributed

from xr_tsgap.gaps.studies.study import Key, Record, Study

_PICKLING_ERRORS = pickle.PicklingError, AttributeError, TypeError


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
    # cloudpickle sends a function's globals along, and fails on those that are imported lazily.
    with suppress(ImportError, *_PICKLING_ERRORS):
        return cloudpickle.dumps(study)
    try:
        return pickle.dumps(study)
    except _PICKLING_ERRORS as error:
        raise _cannot_send(error) from error


def _cannot_send(error: Exception) -> TypeError:
    return TypeError(
        f"The study cannot be sent to other processes ({error}). Define its functions at the top "
        "of a module or script, or use a ThreadPoolExecutor. Lambdas and the functions of a "
        "notebook need cloudpickle, and must not use lazy imports."
    )


def _run(parcel: Study | bytes, key: Key) -> tuple[Key, Record]:
    try:
        study = pickle.loads(parcel) if isinstance(parcel, bytes) else parcel
    except (AttributeError, ImportError) as error:
        raise _cannot_send(error) from error
    return next(study.run(key.scenario, key.repeat, [key.imputer]))
