"""`HostTensor`, `reference.host` and `reorder_column`: the same programs in Python and in C++."""

import re

import numpy as np

import cutlass_py as cutlass
from conformance.harness import each_name
from conformance.harness.host import Probe
from conformance.support.members import members_test
from cutlass_py import arch, gemm, layout
from cutlass_py.reference import host

test_typedefs_and_constants = members_test(
    "utilities_members",
    {"HostTensor": ["HostTensor<half_t, ColumnMajor>", "HostTensor<int8_t, TensorNHWC>"]},
    header="utilities",
    without={"*": "kElementsPerStoredItem"},  # Later releases have another name for it.
)


def tensor(name="x", element="float32", order="ColumnMajor", extent="3, 4", stride=None):
    arguments = f"MatrixCoord({extent})" + f", {order}({stride})" * bool(stride)
    return f"auto {name} = HostTensor<{element}, {order}>({arguments}); "


def counting(name="x", start=1, **kind):
    fill = f"BlockFillSequential({name}.host_data(), {name}.capacity(), float32(1), float32({start})); "
    return tensor(name, **kind) + fill


X = counting(stride=5)
"""It has gaps between its columns, which must be left alone."""
SYNCED = X + "x.sync_device(); TensorFill(x.host_view()); "
SIZES = "show(allocated(x)); show(spanned(x)); show(x.extent()); show(x.stride()); show(x.device_backed())"


def host_tensor_programs():
    kind = "HostTensor<float32, RowMajor>"
    shapes = ["MatrixCoord(5, 7)", "MatrixCoord(2, 3), false", "MatrixCoord(2, 3), RowMajor(9), false"]
    yield "HostTensor", [f"auto x = {kind}({each}); {SIZES}" for each in ("", *shapes)]
    shapes = ["MatrixCoord(5, 7)", "MatrixCoord(2, 3), false", "MatrixCoord(2, 3), ColumnMajor(4)"]
    yield "reset", [f"{X}x.reset({each}); {SIZES}; show(x)" for each in ("", *shapes)]
    yield "resize", [f"{X}x.resize({each}); {SIZES}; show(x)" for each in shapes]
    yield "reserve", [f"{X}x.reserve(40, false); {SIZES}; show(x)"]
    for name in ("size", "capacity", "extent", "stride", "device_backed"):
        yield name, [f"{X}{SIZES}; x.resize(MatrixCoord(2, 2)); {SIZES}; show(x.stride(0))"]
    yield "layout", [f"{X}show(x.layout().stride(0))"]
    for name in ("offset", "at"):
        yield name, [f"{X}show(x.{name}(MatrixCoord(2, 3)))"]
    yield "host_data", [f"{X}show(x.host_data()[7]); show(x.host_data(8))"]
    yield "device_data", [f"{SYNCED}show(x.device_data()[7])"]
    for side, start in (("host", X), ("device", SYNCED)):
        yield f"{side}_data_ptr_offset", [f"{start}show(x.{side}_data_ptr_offset(5)[1])"]
        yield f"{side}_ref", [f"{start}show(x.{side}_ref({skip}).at(MatrixCoord(1, 2)))" for skip in ("", 1)]
        view = f"x.{side}_view(1)"
        yield f"{side}_view", [f"{start}show({view}.at(MatrixCoord(1, 2))); show({view}.extent())"]
    for name in ("sync_host", "sync_device"):
        yield name, [f"{SYNCED}show(x); x.sync_host(); show(x)"]

    both = SYNCED + counting("y", 50, stride=5) + "y.sync_device(); TensorFill(y.host_view(), float32(9)); "
    shown = "show(x); show(y); x.sync_host(); y.sync_host(); show(x); show(y)"
    for source in ("host", "device"):
        for target in ("host", "device"):
            for way, other in (("in", source), ("out", target)):
                name = f"copy_{way}_{source}_to_{target}"
                yield (
                    name,
                    [f"{both}x.{name}(y.{other}_data(){count}); {shown}" for count in ("", ", 7", ", 99")],
                )


def host_programs():
    def filled(call, start=X):
        return f"{start}{call}; show(x)"

    for name, forms in {
        "TensorFill": ["", ", float32(2.5)"],
        "TensorFillDiagonal": ["", ", float32(3), float32(-2)"],
        "TensorFillIdentity": [""],
        "TensorUpdateOffDiagonal": ["", ", float32(-3)"],
        "TensorFillLinear": [", steps(0.1, 7.3)", ", steps(1, 2), float32(0.7)"],
        "TensorFillSequential": ["", ", float32(5)"],
    }.items():
        yield name, [filled(f"{name}(x.host_view(){form})") for form in forms]
    yield (
        "BlockFillSequential",
        [
            filled("BlockFillSequential(x.host_data(), 9)"),
            filled(
                "BlockFillSequential(x.host_data(), 12, half_t(0.1), half_t(3))", tensor(element="half_t")
            ),
            filled("BlockFillSequential(x.host_data(), 12, int8_t(50), int8_t(3))", tensor(element="int8_t")),
        ],
    )
    floats = [tensor(element=each) for each in ("half_t", "bfloat16_t", "tfloat32_t")]
    long = tensor(order="RowMajor", extent="70, 61")  # More than one batch of the generator.
    for name, more in (("RandomUniform", [tensor(element="complex64")]), ("RandomGaussian", [])):
        yield (
            f"TensorFill{name}",
            [
                *(
                    filled(f"TensorFill{name}(x.host_view(), {seed})")
                    for seed in (0, 2019, 1 << 31, 5 << 32 | 7)
                ),
                *(
                    filled(f"TensorFill{name}(x.host_view(), 3, 8, 2)", each)
                    for each in (*floats, *more, long)
                ),
            ],
        )
        yield f"BlockFill{name}", [filled(f"BlockFill{name}(x.host_data(), 9, 7{x})") for x in ("", ", 4, 2")]

    other = counting("y", 50, order="RowMajor", extent="5, 3")
    yield (
        "TensorCopy",
        [
            *(filled(f"TensorCopy(x.host_view(), y.host_view(){x})", X + other) for x in ("", ", halved")),
            filled("TensorCopy(x.host_view(), y.host_view(), halved)", tensor(element="half_t") + other),
        ],
    )
    pairs = [counting("y", stride=5), counting("y"), counting("y", extent="3, 3", stride=5)]
    for name in ("TensorEquals", "TensorNotEquals"):
        yield name, [f"{X}{y}show({name}(x.host_view(), y.host_view()))" for y in pairs]
    for name in ("TensorContains", "TensorFind"):
        yield name, [f"{X}show({name}(x.host_view(), float32({value})))" for value in (12, 4)]
    yield "TensorNorm", [f"{X}show(TensorNorm(x.host_view()))"]


def gemm_programs():
    def product(factor, output, scalar, compute, operator, alpha, fill):
        start = tensor("a", factor, "RowMajor", "5, 40") + tensor("b", factor, "ColumnMajor", "40, 6")
        start += tensor("c", output, "RowMajor", "5, 6") + tensor("d", output, "RowMajor", "5, 6", 8)
        start += "".join(fill.format(name, seed) for seed, name in enumerate("abc", 2))
        types = (
            f"{factor}, RowMajor, {factor}, ColumnMajor, {output}, RowMajor, {scalar}, {compute}, {operator}"
        )
        start += f"auto op = Gemm<{types}>(); "
        call = f"op(GemmCoord(5, 6, 40), {scalar}({alpha}), a.host_ref(), b.host_ref()"
        for rest in ("", f", {compute}(3)", ", d.host_ref()", f", d.host_ref(), {compute}(3)"):
            yield f"{start}{call}, {scalar}(2), c.host_ref(){rest}); show(c); show(d)"

    real = "TensorFillRandomUniform({}.host_view(), {}, 4, -4); "
    whole = "BlockFillSequential({0}.host_data(), {0}.capacity(), int8_t(7{1})); "
    yield from product("float32", "float32", "float32", "float32", "OpMultiplyAdd", 0.3, real)
    yield from product("half_t", "half_t", "half_t", "half_t", "OpMultiplyAdd", 0.3, real)
    yield from product("half_t", "float32", "float32", "float64", "OpMultiplyAdd", 0.3, real)
    yield from product("int8_t", "int8_t", "int32_t", "int32_t", "OpMultiplyAddSaturate", 1, whole)


def reorder_programs():
    for interleave in (32, 64):
        x, y = tensor(extent="2, 128", order="RowMajor"), counting("y", extent="2, 128", order="RowMajor")
        yield f"{x}{y}reorder_column<{interleave}>(x.host_ref(), y.host_ref(), GemmCoord(1, 128, 2)); show(x)"


PROGRAMS = {
    **{f"HostTensor::{name}": texts for name, texts in host_tensor_programs()},
    **{f"reference::host::{name}": texts for name, texts in host_programs()},
    "reference::host::Gemm::operator()": [*gemm_programs()],
    "reorder_column": [*reorder_programs()],
}
PROBE = Probe("utilities", (text for texts in PROGRAMS.values() for text in texts))


def in_python(text):
    shown = []

    def show(value):
        if hasattr(value, "host_data"):
            values = value.host_data()[np.arange(value.capacity())] if value.capacity() else np.zeros(0)
            shown.extend(values.view(np.float32) if values.dtype.kind == "c" else values)
        elif isinstance(value, tuple | cutlass.Coord):
            for each in value:
                show(each)
        else:
            shown.append(value)

    names = {"show": show, "false": False, "steps": lambda *x: x, "halved": lambda x: x / 2}
    names |= {"allocated": lambda x: x.size(), "spanned": lambda x: x.capacity()}
    for module in (cutlass, arch, layout, host):
        names |= {name: getattr(module, name) for name in module.__all__ if name in text}
    names |= {"GemmCoord": gemm.GemmCoord}
    text = re.sub(r"reorder_column<(\d+)>\(", r"reorder_column(\1, ", text)
    exec(text.replace("auto ", "").replace("<", "(").replace(">", ")"), names)
    return [float(each) for each in shown]


@each_name(PROGRAMS, oracle="headers")
def test_a_program_shows_the_same_in_both_languages(name, monkeypatch):
    monkeypatch.setattr("cutlass_py.core.host_tensor._usual_library", lambda: "numpy")
    for text in PROGRAMS[name]:
        assert in_python(text) == PROBE[text]["value"].tolist(), text
