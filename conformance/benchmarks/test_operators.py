"""The tensor-op operators against `matmul`."""

import pytest

import cutlass_py as cutlass
from cutlass_py import Status, arch, float32
from cutlass_py.gemm import GemmShape, GemmUniversalMode
from cutlass_py.gemm.device import Gemm, GemmBatched, GemmUniversal
from cutlass_py.layout import ColumnMajor, RowMajor

from .problems import Row
from .timing import sample_on_gpu

ROWS = [
    Row("operators", "Gemm, 2048^3", 1, 2048, 2048, 2048, "f16"),
    Row("operators", "Gemm, 4096^3", 1, 4096, 4096, 4096),
    Row("operators", "Gemm, 8192^3", 1, 8192, 8192, 8192),
    Row("operators", "Gemm, 3456 x 4096 x 4096", 1, 3456, 4096, 4096, "f16", "NN"),
    Row("operators", "GemmBatched, 16 x 2048^3", 16, 2048, 2048, 2048),
    Row("operators", "GemmUniversal, 4096^3", 1, 4096, 4096, 4096),
    Row("operators", "GemmUniversal, 3456 x 4096 x 4096", 1, 3456, 4096, 4096, "f16", "NN"),
    Row("operators", "GemmUniversal, 16 x 2048^3", 16, 2048, 2048, 2048),
]
TEMPLATES = {each.__name__: each for each in (Gemm, GemmBatched, GemmUniversal)}


def operator_call(case, Operator):
    """Passes the whole of its arguments at each call, as a C++ program would."""
    gemm, size = Operator(), (case.m, case.n, case.k)
    leading = case.k, case.n if case.order[1] == "N" else case.k, case.n, case.n
    strides = case.m * case.k, case.k * case.n, 0, case.m * case.n
    mode = GemmUniversalMode.kBatched if case.batch > 1 else GemmUniversalMode.kGemm

    def call(x):
        pointers = x.a, x.b, None, x.out
        refs = [*zip(pointers, leading, strict=True)]
        if isinstance(Operator, GemmUniversal):
            args = mode, size, case.batch, (), *pointers, *strides, *leading
        elif isinstance(Operator, GemmBatched):
            args = size, *(part for pair in zip(refs, strides, strict=True) for part in pair), (), case.batch
        else:
            args = size, *refs
        assert gemm(args) is Status.kSuccess

    return gemm, call


def matmul_on(tile, x):
    """A plan that is held to `tile`, with the stages and the cluster that `matmul` picks."""
    from cutlass_py.backends.cuda.planning import selection
    from cutlass_py.backends.cuda.runtime import driver

    plan = cutlass.MatmulPlan(x.a, x.b, out=x.out)
    ranking = selection.promising(plan._planned.problem, driver.gpu(x.a.get_device()))
    return plan._with_config(next(config for _, config in ranking if config.tile == tuple(tile)))


@pytest.mark.parametrize("case", ROWS, ids=lambda case: case.name)
def test_against_matmul(gpu, compare, result, case):
    from .contenders import OURS, check, input_sets

    if gpu.cuda.get_device_capability() != (9, 0):
        pytest.skip("needs Hopper")
    result.update(name=f"{case.name}, {case.dtype}", unit="of matmul's speed", at_least=0.97)
    sets = input_sets(case)
    element, layout_b = sets[0].a.dtype, RowMajor if case.order[1] == "N" else ColumnMajor
    types = element, RowMajor, element, layout_b, element, RowMajor, float32
    Operator = TEMPLATES[case.name.partition(",")[0]](*types, arch.OpClassTensorOp, arch.Sm90)
    (gemm, call), plan = (
        operator_call(case, Operator),
        matmul_on(Operator.ThreadblockShape.toCoord(), sets[0]),
    )

    contenders = {OURS: call, "matmul": lambda x: plan(x.a, x.b, out=x.out)}
    check(case, contenders, sets[0])
    compare(sample_on_gpu(contenders, sets))
    result.update(value=result["ratio"], kernel=gemm.description.name, peer_kernel=plan.description.name)


def test_three_tf32_products_against_float32(gpu, compare, result):
    from .contenders import OURS, check, input_sets, ours

    case = Row("operators", "Gemm with OpMultiplyAddFastF32, 4096^3", 1, 4096, 4096, 4096, "f32")
    result.update(name=case.name, unit="of matmul's speed in plain float32", at_least=1.25)
    types = float32, RowMajor, float32, ColumnMajor, float32, RowMajor, float32
    shapes = GemmShape(128, 64, 32), GemmShape(64, 32, 32), GemmShape(16, 8, 8)
    Operator = Gemm(*types, arch.OpClassTensorOp, arch.Sm80, *shapes, Operator=arch.OpMultiplyAddFastF32)
    (gemm, call), sets = operator_call(case, Operator), input_sets(case)

    contenders = {OURS: call, "matmul": ours(case)}
    check(case, contenders, sets[0])
    compare(sample_on_gpu(contenders, sets))
    result.update(value=result["ratio"], kernel=gemm.description.name)
