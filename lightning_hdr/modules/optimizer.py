"""The choice of optimiser, and the learning-rate schedule."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import torch
from torch import nn
from torch.optim import Optimizer

from lightning_hdr.errors import InputError, require, unknown
from lightning_hdr.modules.muon import Muon

SHARED_SETTINGS = ("lr", "betas", "weight_decay")
"""The settings that go to every optimiser whose class takes them."""

_TORCH = {
    name.lower(): kind for name, kind in vars(torch.optim).items() if isinstance(kind, type) and kind != Optimizer
}
_KINDS: dict[str, Callable[..., Optimizer]] = {
    **_TORCH,
    "adam": torch.optim.AdamW,  # The same but for its weight decay, which is decoupled.
    "amsgrad": partial(torch.optim.AdamW, amsgrad=True),
    "muon": Muon,
}


@dataclass
class OptimizerSettings:
    """How weights are updated.

    Attributes:
        name: `adam`, `amsgrad`, `muon`, or any class of `torch.optim`, such as `sgd`.
        lr: Peak learning rate.
        betas: Adam's decay rates.
        weight_decay: Decoupled, as in AdamW, for `adam`, `amsgrad` and `muon`.
        warmup: Share of the steps over which the rate rises from 0.
        decay_from: Share of the steps after which the rate falls.
        decay_to: The last step's rate, as a share of `lr`.
        decay: Shape of the fall.
        arguments: More arguments of the optimiser's class, such as `momentum`.
    """

    name: str = "adam"
    lr: float = 1e-3
    betas: tuple[float, float] = (0.9, 0.999)
    weight_decay: float = 0.0
    warmup: float = 0.02
    decay_from: float = 0.5
    decay_to: float = 0.02
    decay: Literal["linear", "cosine"] = "linear"
    arguments: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if isinstance(self.name, type):
            self.name = f"torch.optim.{self.name.__name__}"
        key = self.name.lower().removeprefix("torch.optim.")
        if key not in _KINDS:
            raise unknown("optimizer name", self.name, _KINDS)
        if self.decay not in ("linear", "cosine"):
            raise unknown("optimizer decay", self.decay, ("linear", "cosine"))
        self._kind = _TORCH[key] if self.name.startswith("torch.optim.") and key in _TORCH else _KINDS[key]
        accepted = inspect.signature(self._kind).parameters
        for name in self.arguments.keys() - accepted.keys():
            raise unknown("optimizer setting", name, [*accepted, *(each.name for each in fields(self))])

    @classmethod
    def of(cls, given: "OptimizerLike") -> "OptimizerSettings":
        """Return the settings for a name, a dict of settings, a class, or a function of the parameters."""
        if isinstance(given, OptimizerSettings):
            return given
        if isinstance(given, str):
            return cls(given)
        if isinstance(given, Mapping):
            flat = {"name": given["class_path"], **given.get("init_args", {})} if "class_path" in given else dict(given)
            own = {each.name: flat.pop(each.name) for each in fields(cls) if each.name in flat}
            return cls(**own | {"arguments": own.get("arguments", {}) | flat})
        require(not isinstance(given, Optimizer), "give the optimiser's class, as in partial(torch.optim.SGD, lr=0.1)")
        require(callable(given), f"optimizer must be a dict of settings or a class, not {type(given).__name__}")
        kind, chosen = (given.func, given.keywords) if isinstance(given, partial) else (given, {})
        if kind in _TORCH.values():  # Then a config can name it, with that class's own defaults.
            accepted = inspect.signature(kind).parameters
            defaults = {name: accepted[name].default for name in SHARED_SETTINGS if name in accepted}
            return cls.of({"name": kind, **defaults, **chosen})
        settings = cls()
        settings._kind = _AsGiven(given)
        return settings

    @property
    def is_callers(self) -> bool:
        """Tell whether the caller's own class or function builds the optimiser, with its own learning rate."""
        return isinstance(self._kind, _AsGiven)

    def group_settings(self) -> dict[str, Any]:
        """Return the settings that this kind of optimiser takes."""
        accepted = inspect.signature(self._kind).parameters
        shared = {"lr": self.lr, "betas": tuple(self.betas), "weight_decay": self.weight_decay}
        return {name: value for name, value in shared.items() if name in accepted} | self.arguments

    def build(self, network: nn.Module) -> Optimizer:
        """Return the optimiser of a network's parameters."""
        try:
            return self._kind(network.parameters(), **self.group_settings())
        except ValueError as error:
            raise InputError(f"optimizer: {error}") from error

    def rate(self, step: int, steps: int) -> float:
        """Return the share of `lr` at a step, counted from 0."""
        rise = min(1.0, (step + 1) / max(1.0, self.warmup * steps))
        fallen = min(1.0, max(0.0, step - self.decay_from * steps) / max(1.0, (1 - self.decay_from) * steps))
        if self.decay == "cosine":
            fallen = (1 - math.cos(math.pi * fallen)) / 2
        return rise * (1 - fallen * (1 - self.decay_to))


class _AsGiven:
    """A caller's way to build an optimiser. Its signature takes none of our settings."""

    def __init__(self, build: Callable[..., Optimizer]) -> None:
        self.build = build

    def __call__(self, parameters: Any) -> Optimizer:
        return self.build(parameters)


if TYPE_CHECKING:
    OptimizerLike: TypeAlias = OptimizerSettings | str | Mapping[str, Any] | Callable[..., Optimizer]
else:  # The command line reads this annotation, and offers the fields of the settings.
    OptimizerLike = OptimizerSettings
