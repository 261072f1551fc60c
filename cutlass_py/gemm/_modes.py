"""The enumerations that the later operators take."""

from ..core.status import ScopedEnum


class GemmUniversalMode(ScopedEnum):
    """What a `GemmUniversal` makes of its ``batch_count``."""

    kGemm = 0
    """One product, whose K is split into that many slices. The epilogue acts once, on their total."""
    kGemmSplitKParallel = 1
    """One product, whose slices of K each write a D of their own, for the caller to add."""
    kBatched = 2
    """That many products, whose matrices lie a fixed stride apart."""
    kArray = 3
    """That many products, whose matrices lie anywhere. Each pointer is then a list of pointers."""
    kInvalid = 4
    """Not a mode; it marks one that was never set."""


class SharedMemoryClearOption(ScopedEnum):
    """How CUTLASS's main loops keep stale shared memory out of a sum. Ours always fill with zeros."""

    kNone = 0
    """It is left as it is."""
    kZfill = 1
    """A load past the edge stores zeros."""
    kClearLastStage = 2
    """The last stage is cleared first."""


class GroupScheduleMode(ScopedEnum):
    """Where CUTLASS works out which problem a tile belongs to. Here both give the same kernel."""

    kDeviceOnly = 0
    """Each block searches the sizes."""
    kHostPrecompute = 1
    """The host lists each block's tiles in the workspace."""
