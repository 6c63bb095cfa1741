"""Accessor methods that take their signature and docstring from the function they call."""

import inspect
import re
from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, Concatenate


class Accessor:
    def __init__(self, obj: Any) -> None:
        self.obj = obj


class Forwarded[**Arguments, Result]:
    """A method that calls `find()` with the accessor's object as the argument `name`.

    The function is looked up on first use, so that importing the package loads no numba.
    """

    def __init__(
        self, find: Callable[[], Callable[Concatenate[Any, Arguments], Result]], name: str = "obj"
    ) -> None:
        self.find, self.name = find, name

    def __get__(self, accessor: Any, owner: Any = None) -> Callable[Arguments, Result]:
        return self.method.__get__(accessor, owner)

    @cached_property
    def method(self) -> Any:
        function: Any = self.find()
        signature = inspect.signature(function)
        parameters = dict(signature.parameters)
        before = list(parameters)[: list(parameters).index(self.name)]

        @wraps(function)
        def method(accessor: Accessor, /, *args: Any, **kwargs: Any) -> Any:
            if len(args) < len(before):
                return function(*args, **{self.name: accessor.obj}, **kwargs)
            return function(*args[: len(before)], accessor.obj, *args[len(before) :], **kwargs)

        del parameters[self.name]
        this = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
        vars(method)["__signature__"] = signature.replace(parameters=[this, *parameters.values()])
        own_entry = rf"^{self.name}\n(    .*\n)+|^{self.name}, |(?<=^structure), {self.name}$"
        method.__doc__ = re.sub(own_entry, "", inspect.getdoc(function) or "", flags=re.MULTILINE)
        return method


class ForwardedSecond[**Arguments, Result](Forwarded[Arguments, Result]):
    """The same for a function of a structure and then the table."""

    def __init__(
        self,
        find: Callable[[], Callable[Concatenate[Any, Any, Arguments], Result]],
        name: str = "data",
    ):
        super().__init__(find, name)  # type: ignore[arg-type]

    def __get__(  # type: ignore[override]
        self, accessor: Any, owner: Any = None
    ) -> Callable[Concatenate[Any, Arguments], Result]:
        return self.method.__get__(accessor, owner)
