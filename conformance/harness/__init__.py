"""What the suite runs on: the spec's loader, the oracles, the ledger and sabotage."""

from .claims import each_member, each_name
from .loader import load
from .oracles import golden

__all__ = ["each_member", "each_name", "golden", "load"]
