"""What the suite runs on: the spec's loader, the oracles, the ledger and sabotage."""

from .oracles import golden

__all__ = ["golden"]
