"""Registries whose entries are the files of one folder."""

import pkgutil
from collections.abc import Iterable
from importlib import import_module


def import_all(package: str, folders: Iterable[str]) -> None:
    """Import every module of a package, so that a new file registers what it defines."""
    for module in pkgutil.iter_modules(folders):
        import_module(f"{package}.{module.name}")
