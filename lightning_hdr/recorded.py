"""Objects that remember how they were built, so that a checkpoint or a config can build them again."""

import inspect
from typing import Any, Self


class Recorded:
    """Keeps its constructor's arguments in `settings`."""

    settings: dict[str, Any]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        """Record the arguments, defaults included, so that later defaults cannot change them."""
        built = super().__new__(cls)
        signature = inspect.signature(cls.__init__)
        bound = signature.bind_partial(built, *args, **kwargs)
        bound.apply_defaults()
        built.settings = {}
        for name, value in list(bound.arguments.items())[1:]:
            kind = signature.parameters[name].kind
            if kind is inspect.Parameter.VAR_KEYWORD:
                built.settings |= value
            elif kind is not inspect.Parameter.VAR_POSITIONAL:
                built.settings[name] = value
        return built

    def spec(self) -> dict[str, Any]:
        """Return the class path and the arguments that build this object again, as a config states them."""
        return {"class_path": f"{type(self).__module__}.{type(self).__qualname__}", "init_args": self.settings}


def argument_names(kind: type) -> set[str]:
    """Return the names of the constructor's arguments of a class and of its bases."""
    signatures = (inspect.signature(vars(base)["__init__"]) for base in kind.__mro__ if "__init__" in vars(base))
    return {name for signature in signatures for name in signature.parameters} - {"self", "args", "kwargs"}
