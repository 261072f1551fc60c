"""``cutlass::epilogue::thread``: what one thread does to its accumulators to make outputs."""

from ...core.lazy import explain_missing_names as _explain_missing_names
from ._activations import GELU, GELU_taylor, HardSwish, Identity, ReLu, Sigmoid, SiLu, Tanh
from ._convert import Convert
from ._generic import (
    LinearCombinationGELU,
    LinearCombinationGeneric,
    LinearCombinationSigmoid,
    LinearCombinationSilu,
)
from ._linear_combination import (
    FastLinearCombinationClamp,
    LinearCombination,
    LinearCombinationClamp,
    LinearCombinationRelu,
)
from ._reduction_op import ReductionOpPlus
from ._scale_type import ScaleType

_explain_missing_names(globals())

__all__ = [
    "GELU",
    "Convert",
    "FastLinearCombinationClamp",
    "GELU_taylor",
    "HardSwish",
    "Identity",
    "LinearCombination",
    "LinearCombinationClamp",
    "LinearCombinationGELU",
    "LinearCombinationGeneric",
    "LinearCombinationRelu",
    "LinearCombinationSigmoid",
    "LinearCombinationSilu",
    "ReLu",
    "ReductionOpPlus",
    "ScaleType",
    "SiLu",
    "Sigmoid",
    "Tanh",
]
