"""Read a W&B sweep file, and draw its parameters from an Optuna trial."""

import json
import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, NamedTuple

import optuna
import yaml
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from lightning_hdr.errors import InputError, naming, require, unknown

_KEYS = ("method", "metric", "parameters", "command", "program", "run_cap", "name", "description", "project", "entity")
_RANGES = ("uniform", "int_uniform", "q_uniform", "log_uniform_values")
_SCORES = ("minimize", "maximize")
_GOALS = {"maximize": r"psnr|ssim|vdp|per_second", "minimize": r"loss|wrong|error"}
MAX_GRID = 10_000


class Sweep(NamedTuple):
    """A sweep: `arguments` follow `fit`, and each parameter is a flag of it. Choices are JSON text."""

    method: str
    metric: str
    goal: Literal["minimize", "maximize"]
    arguments: list[str]
    space: dict[str, BaseDistribution]
    run_cap: int | None

    def grid(self) -> dict[str, list[Any]]:
        """Return every value of every parameter."""
        values: dict[str, Any] = {}
        for name, each in self.space.items():
            if isinstance(each, IntDistribution):
                values[name] = range(each.low, min(each.high, each.low + MAX_GRID) + 1)
            elif isinstance(each, CategoricalDistribution):
                values[name] = list(each.choices)
            else:
                raise InputError(f"parameter {name}: a grid needs `values` or a range of whole numbers")
        require(math.prod(map(len, values.values())) <= MAX_GRID, f"a grid can have at most {MAX_GRID:,} trials")
        return {name: list(each) for name, each in values.items()}

    def sampler(self, seed: int) -> optuna.samplers.BaseSampler:
        """Return the sampler of a random or Bayesian search."""
        return (
            optuna.samplers.TPESampler(seed=seed, n_startup_trials=5)
            if self.method == "bayes"
            else optuna.samplers.RandomSampler(seed)
        )


def _only(settings: Any, allowed: Iterable[str], where: str) -> dict[str, Any]:
    require(isinstance(settings, dict), f"{where} must be a mapping of keys to values")
    for key in settings:
        if key not in allowed:
            raise InputError(f"{where}: cannot honour the key '{key}' ({unknown('key', str(key), allowed)})")
    return settings


def _number(value: Any, where: str) -> float:
    try:  # YAML reads 1e-5 as text.
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    require(math.isfinite(number), f"{where} must be a number, not {value!r}")
    return number


def _distribution(name: str, given: Any) -> BaseDistribution:
    where = f"parameter {name}"
    settings = _only(given, ("value", "values", "min", "max", "q", "distribution"), where)
    kind = settings.get("distribution")
    require(kind in (None, "constant", "categorical", *_RANGES), f"{where}: cannot honour the distribution '{kind}'")
    if "value" in settings or "values" in settings:
        values = settings["values"] if "values" in settings else [settings["value"]]
        require(isinstance(values, list) and values, f"{where}: `values` must be a list")
        return CategoricalDistribution([each if isinstance(each, str) else json.dumps(each) for each in values])
    low, high = (_number(settings.get(key), f"{where}: `{key}`") for key in ("min", "max"))
    require(low <= high, f"{where}: min is above max")
    require(kind == "q_uniform" or "q" not in settings, f"{where}: cannot honour the key 'q' without q_uniform")
    if kind == "int_uniform" or (kind is None and all(isinstance(settings[key], int) for key in ("min", "max"))):
        return IntDistribution(int(low), int(high))
    if kind == "q_uniform":
        step = _number(settings.get("q", 1), f"{where}: `q`")
        require(step > 0, f"{where}: `q` must be above 0")
        require((high - low) / step <= MAX_GRID, f"{where}: `q` gives more than {MAX_GRID:,} values")
        multiples = [index * step for index in range(round(low / step), round(high / step) + 1)]
        return CategoricalDistribution([f"{value:.12g}" for value in multiples])
    require(kind != "log_uniform_values" or low > 0, f"{where}: a logarithmic range must start above 0")
    return FloatDistribution(low, high, log=kind == "log_uniform_values")


def _space(parameters: Any) -> dict[str, BaseDistribution]:
    require(isinstance(parameters, dict) and parameters, "`parameters` must name at least one parameter")
    space = {}
    for name, given in parameters.items():
        nested = isinstance(given, dict) and "parameters" in given
        require(not nested, f"parameter {name}: cannot honour nested 'parameters'; use flat keys such as model.alpha")
        space[str(name)] = _distribution(name, given)
    return space


def _arguments(command: Any) -> list[str]:
    """Return what the command passes to `fit`, less the W&B logger, which would need an account."""
    require(
        isinstance(command, list) and "fit" in command, "`command` must be a list that runs `fit`, and ends in ${args}"
    )
    words = [str(word) for word in command[command.index("fit") + 1 :]]
    require(words[-1:] == ["${args}"], "`command` must end in ${args}; no other way to pass the parameters is honoured")
    kept: list[str] = []
    for word in words[:-1]:
        require("${" not in word, f"`command`: cannot honour {word}")
        if word == "logger/wandb" and kept[-1:] in (["--config"], ["-c"]):
            kept.pop()
        elif word != "--config=logger/wandb":
            kept.append(word)
    return kept


def parse_sweep(content: Any) -> Sweep:
    """Return the sweep that a file's content describes; whatever cannot be honoured is refused by name."""
    settings = _only(content, _KEYS, "the sweep")
    require(settings.get("method") in ("grid", "random", "bayes"), "`method` must be grid, random or bayes")
    metric = _only(settings.get("metric"), ("name", "goal"), "`metric`")
    implied = (goal for goal, names in _GOALS.items() if re.search(names, str(metric.get("name"))))
    goal: Any = metric.get("goal") or next(implied, None)
    require("name" in metric and goal in _SCORES, "`metric` needs a name, and a goal of minimize or maximize")
    cap = int(_number(settings["run_cap"], "`run_cap`")) if "run_cap" in settings else None
    arguments = _arguments(settings.get("command"))
    sweep = Sweep(settings["method"], str(metric["name"]), goal, arguments, _space(settings.get("parameters")), cap)
    if sweep.method == "grid":
        sweep.grid()
    return sweep


def read_sweep(path: Path) -> Sweep:
    """Read a sweep file."""
    with naming(path):
        try:
            return parse_sweep(yaml.safe_load(path.read_bytes()))
        except yaml.YAMLError as error:
            raise InputError(f"not valid YAML: {error}") from error
