"""Wording that the errors and warnings of both halves share."""

import inspect
import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path
from types import FrameType, ModuleType


def listing(labels: Iterable[object], most: int = 12) -> str:
    """The labels as a short, comma-separated text."""
    shown = [repr(label) for label in labels]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def unknown(kind: str, given: object, choices: Iterable[object]) -> str:
    """The message for a name that is not among `choices`, with the nearest one offered."""
    choices = list(choices)
    by_text = {str(choice).lower(): choice for choice in choices}
    nearest = get_close_matches(str(given).lower(), by_text, n=1)
    hint = f" Did you mean {by_text[nearest[0]]!r}?" if nearest else ""
    offer = f"Choose from {listing(choices)}." if choices else "There is none to choose from."
    return f"Unknown {kind} {given!r}.{hint} {offer}"


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first line outside this package, however deep the call is."""
    package = str(Path(__file__).parent)
    frame: FrameType | None = inspect.currentframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f"This needs {package}, from the {extra!r} extra: run `pip install {package}`, "
            f'or `pip install ".[{extra}]"` in a clone of xr-tsgap.'
        ) from error
