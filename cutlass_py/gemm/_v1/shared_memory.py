"""Shared memory of 1.x, whose barriers are two methods of the epilogue."""

from ...core import shared_memory
from ...core.shared_memory import SharedArray as SharedArray  # Released pickles look for it in this module.


class Hazards(shared_memory.Hazards):
    _after_stores, _after_loads = "shared_store_fence", "shared_load_fence"
