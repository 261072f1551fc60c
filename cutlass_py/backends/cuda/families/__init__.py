"""The kernel families, by name."""

from ...problem import KernelConfig, UnsupportedError
from ..common.family import Family
from .mma import Mma
from .simt import Simt
from .small import Small
from .wgmma import Wgmma
from .wmma import Wmma

FAMILIES: dict[str, Family] = {family.name: family for family in (Wgmma(), Mma(), Wmma(), Simt(), Small())}


def family_of(config: KernelConfig) -> Family:
    if config.family not in FAMILIES:
        raise UnsupportedError(f"there is no kernel family {config.family!r}, only {', '.join(FAMILIES)}")
    return FAMILIES[config.family]
