"""The ways into the package, each as a function with `matmul`'s arguments."""

import collections
import contextlib
import functools
import itertools
from random import Random

import numpy as np

import cutlass_py as cutlass
from conformance.support.libraries import POISON, Lent, Torch
from conformance.support.products import choosing
from cutlass_py import Status, arch
from cutlass_py.backends.cuda.families.wgmma import elastic
from cutlass_py.backends.cuda.families.wgmma.design import widest
from cutlass_py.backends.cuda.planning import selection
from cutlass_py.backends.problem import Mnk, UnsupportedError
from cutlass_py.core.elements import element_type
from cutlass_py.gemm import GemmShape, device
from cutlass_py.layout import ColumnMajor, RowMajor

OPERATORS = ("GemmBatched", "Gemm", "GemmSplitKParallel", "library")

SIMT = arch.OpClassSimt, arch.Sm70
WMMA = (
    arch.OpClassWmmaTensorOp,
    arch.Sm70,
    GemmShape(128, 64, 32),
    GemmShape(64, 32, 32),
    GemmShape(16, 16, 16),
)
AMPERE, HOPPER = (arch.OpClassTensorOp, arch.Sm80), (arch.OpClassTensorOp, arch.Sm90)
OPERATOR_CLASSES = {
    "f16": [SIMT, WMMA, WMMA, AMPERE, HOPPER],
    "bf16": [WMMA, AMPERE, HOPPER],
    "f32": [SIMT],
    "f64": [SIMT, AMPERE],
    "s8": [SIMT, AMPERE, HOPPER],
}


def planned(a, b, c=None, *, bias=None, epilogue_inputs=(), out, **options):
    arrays = {"bias": bias, "epilogue_inputs": epilogue_inputs, "out": out}
    plan = cutlass.MatmulPlan(a, b, c, **arrays, **options)
    plan(a, b, c, **arrays)
    return plan


def lent(a, b, **options):
    """`b` goes by DLPack, unless its type or a negative stride would not survive that."""
    is_lendable = isinstance(b.dtype, np.dtype) and b.dtype.char in "efdFDbB" and min(b.strides) >= 0
    cutlass.matmul(a, Lent(b) if is_lendable else b, **options)


def with_array_scales(library):
    """`alpha` and `beta` go as 0-d arrays. NumPy's count as numbers, so they go by DLPack."""

    def run(*arrays, **options):
        for name in options.keys() & {"alpha", "beta"}:
            scale = library.array(options[name], "int32" if isinstance(options[name], int) else None)
            options[name] = scale if library.on_gpu else Lent(scale)
        cutlass.matmul(*arrays, **options)

    return run


def disguised(library, salt):
    """Only PyTorch has disguises."""
    if not isinstance(library, Torch):
        return cutlass.matmul
    from .disguises import DISGUISES

    return Random(f"{salt} disguise").choice([*DISGUISES.values()])


def pinned(family, salt, fits=lambda config: True):
    """Takes any kernel of `family` that is on offer, and for one `salt` the same one if it can."""

    def preference(config):
        compiled = widest(config)
        kernel = compiled.tile, compiled.instruction, config.ping_pong, config.transposed, config.elastic
        # Each choice is made apart, so that the kernels with many variants are not favoured.
        choices = (config.split_k > 1, config.cluster_split), kernel, config.cluster, config.split_k
        return config.family != family, not fits(config), [Random(f"{salt} {x}").random() for x in choices]

    def choose(problem, gpu):
        offered = [config for _, config in selection.ranked(problem, gpu)]
        return min([*offered, *_uprights(problem, gpu)], key=preference)

    def run(*arrays, **options):
        with choosing(choose):
            return planned(*arrays, **options)

    return run


def _uprights(problem, gpu):
    """Only layers are offered these, and no case is as large as one."""
    for m, n, ping_pong in elastic.TILES:
        for narrowing, cluster in (16, (2, 1)), (32, (1, 1)), (48, (1, 2)):
            tile = Mnk(m, n - narrowing, 64)
            config = elastic.configure(problem, gpu, tile, ping_pong, cluster, is_upright=True)
            with contextlib.suppress(UnsupportedError):
                selection.check(problem, config, gpu)
                yield config


def _ref(library, array, layout):
    """The least memory that holds `array`, its leading dimension, and its batch stride if it has one."""
    strides = [stride // array.itemsize for stride in array.strides]
    span = 1 + sum((extent - 1) * stride for extent, stride in zip(array.shape, strides, strict=True))
    memory = library.module.lib.stride_tricks.as_strided(array, (span,), (array.itemsize,))
    return (memory, strides[-2 if layout.order == "N" else -1]), *strides[:-2]


def _refs(library, product, **arrays):
    return [_ref(library, array, product.layouts[name]) for name, array in arrays.items()]


def _accumulator(product):
    return {"s8": cutlass.int32_t, "f64": cutlass.float64}.get(product.type, cutlass.float32)


def operator(name, library, product, tags):
    def run(a, b, c, *, out, alpha, beta, **_):
        types = []
        for array, argument in ((a, "a"), (b, "b"), (out, "out")):
            types += array.dtype, RowMajor if product.layouts[argument].order == "N" else ColumnMajor
        Gemm = _instantiate(name, *types, _accumulator(product), *tags)
        # The last argument is the batch count, or the slices of K.
        count = len(out) if name == "GemmBatched" else 1 + product.seed % min(3, a.shape[-1] // 128 + 1)
        refs = itertools.chain(*_refs(library, product, a=a, b=b, c=c, out=out))
        args = Gemm.Arguments((*out.shape[-2:], a.shape[-1]), *refs, (alpha, beta), count)
        workspace = library.array(np.full(Gemm.get_workspace_size(args), POISON, np.uint8))
        assert Gemm()(args, workspace) is Status.kSuccess, Gemm.explain(args)

    return run


@functools.cache
def _instantiate(name, *template_arguments):
    return getattr(device, name)(*template_arguments, **({"SplitKSerial": True} if name == "Gemm" else {}))


def operation(library, product, salt):
    """Takes any of the manifest's batched operations that has the product's types and layouts."""

    def run(a, b, c, *, out, alpha, beta, **_):
        orders = [product.layouts[name].order for name in ("a", "b", "out")]
        types = [_type_id(x) for x in (a.dtype, b.dtype, out.dtype, _accumulator(product))]
        chosen = Random(salt).choice(_operations()[(*orders, *types)])
        refs, batch_strides = zip(*_refs(library, product, a=a, b=b, c=c, out=out), strict=True)
        pointers, leading = zip(*refs, strict=True)
        size = (*out.shape[-2:], a.shape[-1])
        configuration = cutlass.library.GemmBatchedConfiguration(size, *leading, *batch_strides, len(out))
        arguments = cutlass.library.GemmArguments(*pointers, alpha, beta)
        host = bytearray(chosen.get_host_workspace_size(configuration))
        statuses = chosen.initialize(configuration, host, None), chosen.run(arguments, host)
        assert statuses == (Status.kSuccess,) * 2, chosen.explain(configuration, arguments)

    return run


def _type_id(dtype):
    return cutlass.library.from_string(cutlass.library.NumericTypeID, element_type(dtype).short_name)


@functools.cache
def _operations():
    manifest, found = cutlass.library.Manifest(), collections.defaultdict(list)
    manifest.initialize()
    for each in manifest:
        if (description := each.description()).gemm_kind == cutlass.library.GemmKind.kBatched:
            tensors = description.A, description.B, description.C
            orders = [{"kRowMajor": "N", "kColumnMajor": "T"}.get(x.layout.name) for x in tensors]
            accumulator = description.tile_description.math_instruction.element_accumulator
            found[(*orders, *(x.element for x in tensors), accumulator)].append(each)
    return found


def entry_point(case, library):
    if case.entry == "library":
        return operation(library, case.product, case.group)
    if case.entry in OPERATORS:
        tags = Random(f"{case.group} tags").choice(OPERATOR_CLASSES[case.product.type])
        return operator(case.entry, library, case.product, tags)
    if case.entry == "array scales":
        return with_array_scales(library)
    if case.entry == "disguised":
        return disguised(library, case.group)
    doors = {"matmul": cutlass.matmul, "in place": cutlass.matmul, "plan": planned, "dlpack": lent}
    return doors.get(case.entry) or pinned(case.entry, case.group)
