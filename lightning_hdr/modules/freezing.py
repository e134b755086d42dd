"""Keep parts of a network as they are while the rest trains."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from torch import nn

from lightning_hdr.errors import require, unknown

_FROZEN_HERE = "_frozen_by_lightning_hdr"  # Marks a parameter, to tell it from those that the user has frozen.


def thaw(network: nn.Module) -> None:
    """Undo `freeze_matching`, so that one module's choice does not pass to the next one on the same network."""
    for parameter in network.parameters():
        if vars(parameter).pop(_FROZEN_HERE, False):
            parameter.requires_grad_(True)


def freeze_matching(network: nn.Module, patterns: Iterable[str]) -> list[nn.Module]:
    """Stop training the parameters that match, and return the layers whose running statistics must stay too.

    Args:
        network: Its parameters are named as by `named_parameters`.
        patterns: Each matches a parameter's name or that of a part above it, and may hold `*`.
    """
    parameters = dict(network.named_parameters())
    frozen: set[str] = set()
    for given in patterns:
        pattern = given.removeprefix("network.")
        found = {name for name in parameters if fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}.*")}
        if not found:
            raise unknown("part to freeze", given, {name.partition(".")[0] for name in parameters})
        frozen |= found
    require(not frozen or len(frozen) < len(parameters), "freeze matches every parameter, so nothing would train")
    for name in frozen:
        if parameters[name].requires_grad:
            vars(parameters[name].requires_grad_(False))[_FROZEN_HERE] = True
    owners = {name.rpartition(".")[0] for name in frozen}
    return [layer for name, layer in network.named_modules() if name in owners and hasattr(layer, "running_mean")]
