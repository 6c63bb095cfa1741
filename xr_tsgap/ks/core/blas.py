"""Keeping BLAS to one thread while a fit runs.

A fit makes many small products. NumPy and SciPy each keep a pool of spinning BLAS threads, and
waking those beside each other, or on a busy machine, costs several times the arithmetic.
"""

import threading
from contextlib import ContextDecorator, ExitStack
from functools import cached_property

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
    def _controller(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with ExitStack() as undo:
            if self._owned.acquire(blocking=False):
                undo.callback(self._owned.release)
                undo.enter_context(self._controller.limit(limits=1))
            vars(self._entered).setdefault("stack", []).append(undo.pop_all())

    def __exit__(self, *exception: object) -> None:
        self._entered.stack.pop().close()


serial_blas = _SerialBlas()
