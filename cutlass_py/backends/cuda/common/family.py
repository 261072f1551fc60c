"""What the rest of the package may ask of a kernel family."""

from __future__ import annotations

import abc
import math
from collections.abc import Callable, Iterator
from typing import ClassVar, Literal

from ....core.arch import WARP_SIZE
from ....core.elements import ElementType, int8_t, int32_t, uint8_t
from ....core.type_ids import OpcodeClassID
from ...problem import PLAIN, KernelConfig, Mnk, Operand, Problem, UnsupportedError, replaced
from .cost import Counts
from .gpu import Gpu
from .kernel import Kernel
from .offers import Offer
from .rules import require, spell

Planner = Callable[[int], tuple[KernelConfig, Kernel]]
"""From M to a problem's chosen configuration, and the one kernel of that configuration's route."""

# The fields of `KernelConfig` that a family may lack, and their names in a refusal.
_OPTIONS = {
    "cluster": "clusters",
    "split_k": "slices of K",
    "cluster_split": "split within a cluster",
    "access": "given access widths",
    "staged_epilogue": "GemmEpilogue",
    "ping_pong": "ping-pong",
    "elastic": "elastic tiles",
    "tile_order": "tile order",
}


class Family(abc.ABC):
    """One kernel's source, and the pure functions that plan it. It refuses what it does not declare."""

    name: ClassVar[str]
    summary: ClassVar[str]
    """One sentence on how it works, for `explain`."""
    opcode_class: ClassVar[OpcodeClassID]
    capabilities: ClassVar[tuple[int, int]] = (75, 1024)
    """The least and the greatest compute capability that it runs on."""
    options: ClassVar[frozenset[str]] = frozenset()
    """The optional fields of `KernelConfig` that it honours."""
    saturates: ClassVar[bool] = False
    """Whether its ``int32_t`` sums can stick at their limits."""
    operators: ClassVar[frozenset[str]] = frozenset()
    """The values of `Problem.operator` that it takes, besides "add" and "saturate"."""
    takes_pointer_arrays: ClassVar[bool] = False
    takes_groups: ClassVar[bool] = False
    """Whether it runs `Problem.groups`, which no pass can do for it."""
    takes_any_scales: ClassVar[bool] = False
    """Whether its kernels dequantize a factor as they load it, whatever its type, block and zero point."""
    cuts_lines: ClassVar[bool] = True
    """Whether groups may divide a factor's contiguous axis. If not, a route packs it in the other order."""
    is_tiled: ClassVar[bool] = True
    """Whether a block multiplies a tile through stages; if not, it holds whole matrices."""
    worker: ClassVar[str] = "warp"
    """What takes one `KernelConfig.warp` of a tile."""

    def candidates(self, problem: Problem, gpu: Gpu) -> list[KernelConfig]:
        """The configurations that `matmul` should rank; none if the family does not serve this problem.

        The problem has no scales and no gate. A kernel that applies those comes in by `rank_shortlist`.
        """
        return []

    def offers(self, problem: Problem, gpu: Gpu) -> Iterator[Offer]:
        """`candidates`, to be weighed one at a time. A family that has many draws them from `Tables`."""
        for config in self.candidates(problem, gpu):
            example = replaced(config, split_k=1)
            yield Offer(config, example, lambda x, y: self.count(x.partial or x.whole, y, gpu).weigh())

    def least_microseconds(self, problem: Problem, gpu: Gpu) -> float:
        """A lower bound on its estimates. Its candidates are not weighed if another family beats it."""
        return 0

    def shortlist(self, problem: Problem, gpu: Gpu) -> list[KernelConfig]:
        """A configuration of each of the few kernels, if it has such, that serve this problem at any M."""
        return []

    def rank_shortlist(self, problem: Problem, gpu: Gpu) -> Iterator[tuple[float, KernelConfig]]:
        """Those kernels' configurations and microseconds, the fastest first. `matmul` considers no others."""
        return iter(())

    def planner(self, problem: Problem, gpu: Gpu) -> Planner | None:
        """A quick way to the first of `rank_shortlist`, at `problem`'s M and, unless that is 1, any other."""
        return None

    def count(self, problem: Problem, config: KernelConfig, gpu: Gpu) -> Counts:
        """What the kernel alone does, for its cost model. A family that has candidates needs one."""
        raise NotImplementedError(f"the {self.name} family has no cost model")

    def kernel(self, problem: Problem, config: KernelConfig, gpu: Gpu) -> Kernel:
        """Raises `UnsupportedError` with the reason if `config` cannot run `problem`."""
        for option, noun in _OPTIONS.items():
            value = getattr(config, option)
            if option not in self.options and value != getattr(KernelConfig, option):
                given = spell(value) if isinstance(value, tuple) else f"{option} = {value}"
                raise UnsupportedError(f"{self.name} kernels have no {noun}, but got {given}")
        require(
            problem.operator in ("add", "saturate", *self.operators),
            f"{self.name} kernels do not multiply by the operator {problem.operator}",
        )
        require(self.takes_groups or not problem.groups, f"{self.name} kernels take no groups")
        require(
            self.takes(problem, config),
            f"this {self.name} kernel cannot apply the problem's scales or gate without a pass",
        )
        for name, operand, _ in problem.operands():
            is_factor = name in ("a", "b", "a_up", "b_up")
            require(
                bool(operand.scale) or (self.reads(operand) if is_factor else is_plain(operand)),
                f"{self.name} kernels cannot take {name}'s type or encoding without a pass that unpacks it",
            )
            require(
                self.takes_pointer_arrays or not operand.encoding.listing,
                f"{self.name} kernels take no pointer arrays",
            )
        require(
            not problem.may_saturate
            or (self.saturates and config.warp.k == config.tile.k and problem.accumulator is int32_t),
            f"with k = {problem.k} a sum could saturate, which on a GPU takes int32_t sums, "
            "warps that do not split K, and an operator class other than OpClassWmmaTensorOp",
        )
        return self._kernel(problem, config, gpu)

    @abc.abstractmethod
    def _kernel(self, problem: Problem, config: KernelConfig, gpu: Gpu) -> Kernel:
        """`kernel`, once it is known that nothing undeclared is asked for."""

    def takes(self, problem: Problem, config: KernelConfig) -> bool:
        """Whether `config`'s kernel applies whatever scales and gate `problem` has."""
        a, b = problem.a, problem.b
        return (not (a.scale or b.scale) or self.applies_scales(problem, config)) and (
            not (a.up or b.up) or self.applies_gate(problem, config)
        )

    def applies_scales(self, problem: Problem, config: KernelConfig) -> bool:
        """Whether `config`'s kernel takes the quantized factors as they are: types, blocks, zero points.

        If not, a route moves the scales to the epilogue, or dequantizes the factors first.
        """
        return self.takes_any_scales

    def applies_gate(self, problem: Problem, config: KernelConfig) -> bool:
        """Whether `config`'s kernel multiplies by both halves of a gate. If not, a route runs it twice."""
        return False

    def adds_in_order(self, problem: Problem, config: KernelConfig) -> bool:
        """Whether it gives the bits of `cutlass_py.reference`, and so may serve ``batch_invariant``."""
        return False

    def reads(self, operand: Operand) -> bool:
        """Whether it can take `operand` as a factor. If not, a route unpacks it to `factor_type` first."""
        return is_plain(operand) and self.factor_type(operand.element) is operand.element

    def factor_type(self, element: ElementType) -> ElementType:
        """The type in which it multiplies `element`, which holds every value exactly."""
        return whole_bytes(element)

    def reads_in_place(self, problem: Problem, name: str) -> bool:
        """Whether this problem's kernels load the factor `name` where it lies, whatever `packing` says."""
        return False

    def packing(self, operand: Operand, extent: int, k: int) -> Literal["rows", "columns"] | None:
        """The order into which an `extent` by `k` factor must first be copied, if its strides do not suit."""
        return None

    def for_unpacked(self, config: KernelConfig, stored_bits: int, unpacked_bits: int) -> KernelConfig:
        """An operator's `config`, with its depths restated for factors that unpacking has widened."""
        return config

    def can_stage(self, config: KernelConfig) -> bool:
        """Whether a kernel of these shapes can end in CUTLASS 1.x's ``GemmEpilogue``."""
        return False

    def instruction(self, problem: Problem, config: KernelConfig, gpu: Gpu) -> Mnk:
        """The instruction that really runs, where `gpu` may lack the one that `config` names."""
        return config.instruction

    def warps(self, config: KernelConfig) -> Mnk:
        """The warps that multiply, along each axis of the tile."""
        return Mnk(*(max(1, tile // warp) for tile, warp in zip(config.tile, config.warp, strict=True)))

    def threads(self, config: KernelConfig) -> int:
        return WARP_SIZE * math.prod(self.warps(config))


def whole_bytes(element: ElementType) -> ElementType:
    """`element`, or if it is narrower than a byte, the byte type that holds its values."""
    return element if element.bits >= 8 else int8_t if element.kind == "int" else uint8_t


def is_plain(operand: Operand) -> bool:
    """Whether strides alone find each element, as a whole number of bytes that mean what they say."""
    encoding = operand.encoding
    return operand.element.bits >= 8 and (encoding is PLAIN or encoding._replace(listing="") == PLAIN)
