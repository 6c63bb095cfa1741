"""Keeping BLAS to one thread while a fit runs.

A fit makes many small products. NumPy and SciPy each keep a pool of spinning BLAS threads, and
waking those beside each other, or on a busy machine, costs several times the arithmetic.
"""

import threading
from contextlib import ContextDecorator
from functools import cached_property
from typing import Any

import scipy.linalg  # noqa: F401  (Its BLAS must be loaded before the controller looks.)
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped, unused-ignore]


class _SerialBlas(ContextDecorator):
    """The first thread to enter sets the limit, and the same thread lifts it.

    The limit holds for the whole process, but threadpoolctl lets only the thread that set it change
    it again. Threads that enter meanwhile leave it alone.
    """

    def __init__(self) -> None:
        self._owned, self._entered = threading.Lock(), threading.local()

    @cached_property
    def _libraries(self) -> list[Any]:
        return ThreadpoolController().select(user_api="blas").lib_controllers

    def __enter__(self) -> None:
        # `ThreadpoolController.limit` would take a fortieth of a small fit.
        before: list[tuple[Any, int]] | None = None
        if self._owned.acquire(blocking=False):
            before = []
        vars(self._entered).setdefault("stack", []).append(before)
        try:
            if before is not None:
                for library in self._libraries:
                    before.append((library, library.get_num_threads()))
                    library.set_num_threads(1)
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *exception: object) -> None:
        if (before := self._entered.stack.pop()) is not None:
            try:
                for library, n_threads in before:
                    library.set_num_threads(n_threads)
            finally:
                self._owned.release()


serial_blas = _SerialBlas()
