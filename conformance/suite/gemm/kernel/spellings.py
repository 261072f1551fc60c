"""Main loops and kernels as C++ spells them. Their shapes and types are not the defaults'."""

from typing import NamedTuple

from conformance.support.printed_types import from_printed
from cutlass_py import MatrixShape, arch, epilogue, gemm
from cutlass_py.gemm import threadblock, warp

ORDERS = ["Column,Row", "Row,Column", "Row,Row", "Column,Column"]


class Config(NamedTuple):
    element: str
    total: str
    operator_class: str
    tag: str
    shapes: tuple[str, str, str]
    alignment: int
    operator: str = "OpMultiplyAdd"
    order: str = "Row,Column"
    stages: int = 2
    group: int = 0

    @property
    def layouts(self):
        if self.group:
            return [f"{way}MajorInterleaved<{self.group}>" for way in ("Column", "Row", "Column")]
        return [f"{way}Major" for way in (*self.order.split(","), "Row")]

    @property
    def tiling(self):
        return ", ".join(f"GemmShape<{shape}>" for shape in self.shapes)

    @property
    def factors(self):
        return ", ".join(f"{self.element}, {layout}, {self.alignment}" for layout in self.layouts[:2])

    @property
    def core(self):
        a, b, c = self.layouts
        types = f"{self.element}, {a}, {self.element}, {b}, {self.total}, {c}"
        rest = f", {self.stages}, {self.operator}, true" if self.group else ""
        return f"DefaultMmaCore<{self.tiling}, {types}, {self.operator_class}{rest}>"

    @property
    def default_mma(self):
        sums = f"{self.total}, {self.layouts[2]}, {self.operator_class}, {self.tag}"
        rest = f"{self.stages}, {self.operator}, {'true' if self.group else 'false'}"
        return f"DefaultMma<{self.factors}, {sums}, {self.tiling}, {rest}>"

    @property
    def loop(self):
        return f"{self.default_mma}::ThreadblockMma"

    def default_gemm(self, output, op, swizzle="GemmIdentityThreadblockSwizzle<1>", serial="false"):
        """With `serial` None, the kernel that splits K in parallel."""
        sums = f"{output}, {self.layouts[2]}, {self.total}, {self.operator_class}, {self.tag}"
        name, split = ("DefaultGemm", f"{serial}, ") if serial else ("DefaultGemmSplitKParallel", "")
        rest = f"{op}, {swizzle}, {self.stages}, {split}{self.operator}"
        return f"{name}<{self.factors}, {sums}, {self.tiling}, {rest}>"


def config(element, total, unit, tag, shapes, alignment, **more):
    return Config(element, total, f"OpClass{unit}", tag, tuple(shapes.split()), alignment, **more)


SATURATES = "OpMultiplyAddSaturate"
SIMT = config("float", "float", "Simt", "Sm50", "32,64,8 32,32,8 1,1,1", 1)
TALL_SIMT = config("double", "double", "Simt", "Sm60", "64,16,8 32,8,8 1,1,1", 1)
HALF_SIMT = config("half_t", "half_t", "Simt", "Sm60", "64,128,8 32,64,8 1,1,1", 1)
DP4A = config("int8_t", "int", "Simt", "Sm61", "64,32,32 32,32,32 1,1,4", 4)
SLICED_DP4A = config("int8_t", "int", "Simt", "Sm61", "64,64,32 64,32,16 1,1,4", 4)
VOLTA = config("half_t", "float", "TensorOp", "Sm70", "64,128,32 32,64,32 8,8,4", 8)
TURING = config("half_t", "half_t", "TensorOp", "Sm75", "128,64,32 64,32,32 16,8,8", 8)
SLICED_TURING = config("half_t", "float", "TensorOp", "Sm75", "64,64,64 64,32,32 16,8,8", 4)
NIBBLES = config("int4b_t", "int", "TensorOp", "Sm75", "64,32,128 32,32,128 8,8,32", 32, operator=SATURATES)
INTERLEAVED = config(
    "int8_t", "int", "TensorOp", "Sm75", "64,128,64 32,64,64 8,8,16", 16, operator=SATURATES, group=32
)
WMMA = config("half_t", "float", "WmmaTensorOp", "Sm70", "64,32,32 32,32,32 32,8,16", 8)


def _swizzle(name):
    return lambda *_: getattr(threadblock, name)


def _epilogue(*arguments):
    """Since 2.0, a SIMT epilogue has gained one more column of padding, which makes their number odd."""
    return epilogue.threadblock.Epilogue(*arguments[:8], MatrixShape(0, arguments[8].kColumn // 2 * 2))


# Later releases gave these templates other arguments.
TEMPLATES = {
    "wmma::fragment": lambda use, m, n, k, element, _: arch.WmmaAccumulator(gemm.GemmShape(m, n, k), element),
    "epilogue::threadblock::Epilogue": _epilogue,
    "gemm::warp::MmaTensorOp": lambda *arguments: warp.MmaTensorOp(*arguments[:10]),
    "gemm::warp::MmaTensorOpWmma": lambda *arguments: warp.MmaTensorOpWmma(*arguments[:9]),
    "gemm::kernel::DefaultGemm": lambda *arguments: gemm.kernel.DefaultGemm(*arguments[:19]),
    **{
        f"gemm::threadblock::{name}": _swizzle(name)
        for name in ("GemmIdentityThreadblockSwizzle", "GemmSplitKIdentityThreadblockSwizzle")
    },
}


def type_of(emitted):
    """Our type for the one that a probe's call names."""
    return from_printed(str(emitted[""][0]), TEMPLATES)
