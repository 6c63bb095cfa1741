"""The decorators behind every compiled loop, and the key of their cache."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.extending import register_jitable

from xr_tsgap._collector import paused

_PACKAGE = Path(__file__).parent
_KERNEL_FOLDERS = {"gaps": ("kernels", "patterns"), "ks": ("core",)}
"""For each half, the folders whose code may be compiled into a kernel."""
QUICK_TO_COMPILE = {"_nrt": False, "forceinline": False}
"""For the kernels of a first fit, which allocate nothing and which only Python calls."""


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile `function` on its first call, with further `numba.njit` options if given.

    Kernels are serial and release the GIL, so that the caller chooses the threads: numba's own
    `parallel=True` is safe neither under dask's threads nor after a fork.
    """
    if function is None:
        return partial(kernel, **options)
    options = {"nogil": True, **_options_for(function), **options}
    try:
        # numba names a cache file after the function and checks only the function's own file.
        # With all sources in the name, a changed callee cannot leave a stale caller behind.
        function.__qualname__ += f"_{_sources_digest(Path(inspect.getfile(function)).parent)}"
        compiled = numba.njit(cache=True, **options)(function)
    except OSError, RuntimeError:  # There is no source to read, or no folder to write to.
        return numba.njit(**options)(function)
    compiled.compile = partial(_compile, compiled.compile)
    return compiled


def inner(function: Callable[..., Any]) -> Any:
    """For what only kernels call. Without an entry from Python, it compiles a fifth sooner."""
    return register_jitable(**_options_for(function))(function)


def _options_for(function: Callable[..., Any]) -> dict[str, Any]:
    # The kernels of the gaps half allocate nothing, so they need not count references to arrays.
    # Those atomic counts take longer than the work on a series of 24 steps.
    allocates = not function.__module__.startswith(f"{__package__}.gaps.")
    return {"error_model": "numpy", "forceinline": True, "_nrt": allocates}


@cache
def _sources_digest(folder: Path) -> str:
    """A hash of the code that a kernel in `folder` could call. Users' kernels may call any."""
    halves = [half for half in _KERNEL_FOLDERS if folder.is_relative_to(_PACKAGE / half)]
    digest = hashlib.blake2b(Path(__file__).read_bytes(), digest_size=6)
    for half in halves or _KERNEL_FOLDERS:
        for name in _KERNEL_FOLDERS[half]:
            for path in sorted((_PACKAGE / half / name).rglob("*.py")):
                digest.update(path.read_bytes())
    return digest.hexdigest()


def _compile(compile_: Callable[[Any], Any], signature: Any) -> Any:
    with paused():  # That takes a sixth off the time.
        try:
            return compile_(signature)
        except OSError:  # numba keeps the code before it writes the cache, so this finds it.
            return compile_(signature)
