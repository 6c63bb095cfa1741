"""Signatures that show every keyword, for functions that pass `**options` on."""

import inspect
from collections.abc import Callable
from typing import Any, get_args


def spell_out[Function: Callable[..., Any]](
    *owners: Callable[..., Any], **own_defaults: Any
) -> Callable[[Function], Function]:
    """Show the keys of `**options: Unpack[...]` as keywords in `help` and in `?`.

    Each takes its default from the first of `owners` that has a parameter of its name.
    """

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        *named, options = signature.parameters.values()
        defaults = {
            name: parameter.default
            for owner in reversed(owners)
            for name, parameter in inspect.signature(owner).parameters.items()
        }
        defaults |= own_defaults
        keywords = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=defaults[name], annotation=annotation
            )
            for name, annotation in get_args(options.annotation)[0].__annotations__.items()
        ]
        setattr(function, "__signature__", signature.replace(parameters=named + keywords))  # noqa: B010
        return function

    return decorate
