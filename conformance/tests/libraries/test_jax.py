"""JAX's arrays, eagerly and under its transformations. JAX's own operations are the oracle."""

import functools
import itertools
import os

import numpy as np
import pytest

import cutlass_py as cutlass
from conformance.support.processes import output, start
from conformance.support.products import ACTIVATIONS


@pytest.fixture(scope="module")
def jax():
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    return pytest.importorskip("jax")


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request, jax):
    try:
        return jax.devices(request.param)[0]
    except RuntimeError:
        pytest.skip("JAX was installed without CUDA")


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float8_e4m3fn"])
def test_an_eager_call(jax, device, dtype):
    a, b, bias = np.random.default_rng(0).integers(-2, 3, (3, 32, 32))
    x, y, addend = (jax.device_put(each.astype(dtype), device) for each in (a, b, bias))
    d = cutlass.matmul(x, y, bias=addend, activation="relu")
    assert isinstance(d, jax.Array) and d.devices() == {device}
    assert d.dtype == ("float32" if dtype == "float32" else "bfloat16")
    np.testing.assert_array_equal(np.asarray(d, float), np.maximum(a @ b + bias, 0))


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_groups_gates_and_scales_are_eager_only(jax, device):
    x, w, offsets = (jax.device_put(np.int32(each), device) for each in ([[1, 2]] * 2, [[3, 4]] * 2, [1, 2]))
    x, w = x.astype("float32"), w.astype("float32")
    q = cutlass.Quantized(np.int8([[3], [4]]), np.float32([[2]]), (None, 1))
    for name, function, expected in [
        ("grouped_matmul", lambda x: cutlass.grouped_matmul(x, w, offsets), [[[3, 4]] * 2, [[6, 8]] * 2]),
        ("gated=True", lambda x: cutlass.matmul(x, w, gated=True), [[108]] * 2),
        ("a Quantized factor", lambda x: cutlass.matmul(x, q), [[22]] * 2),
    ]:
        np.testing.assert_array_equal(function(x), expected)
        with pytest.raises(TypeError, match=f"{name} does not take a value that JAX is tracing"):
            jax.jit(function)(x)
    with pytest.raises(TypeError, match="x must be a NumPy, CuPy or PyTorch array"):
        jax.jit(lambda x: cutlass.quantize(x, "int8", (1, None)))(x)


def test_eager_refusals(jax, device):
    a = jax.device_put(np.ones((8, 8), np.float32), device)
    with pytest.raises(ValueError, match="out is read-only"):
        cutlass.matmul(a, a, out=a)
    with pytest.raises(TypeError, match=r"float64, which jax\.numpy made float32"):
        cutlass.matmul(a, a, out_dtype=np.float64)


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["gpu"], indirect=True)
def test_temporaries_in_a_long_chain(jax, device):
    x = jax.device_put(np.zeros((4096, 4096), np.float16), device)
    identity = jax.device_put(np.eye(4096, dtype=np.float16), device)
    for _ in range(20):
        x = cutlass.matmul(x + 1, identity)
    assert (np.asarray(x) == 20).all()


@pytest.fixture
def random(jax, device):
    """Makes arrays, of float64 by default. While it is in use, new arrays go to `device`."""
    rng = np.random.default_rng(0)

    def random(*shapes, dtype="float64"):
        parts = [1, 1j] if "complex" in dtype else [1]
        return tuple(jax.numpy.asarray(rng.normal(size=(*x, len(parts))) @ parts, dtype) for x in shapes)

    with jax.enable_x64(True), jax.default_device(device):
        yield random


def assert_close(jax, actual, expected, tolerance=1e-10):
    for x, y in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert (x.shape, x.dtype) == (y.shape, y.dtype)
        np.testing.assert_allclose(np.asarray(x, complex), np.asarray(y, complex), tolerance, tolerance)


def pulled_back(jax, function, *arrays):
    """The result, and the cotangents for one of the result's that is the same in any precision."""
    d, pull = jax.vjp(function, *arrays)
    return d, pull((jax.numpy.arange(d.size) % 5 - 2).reshape(d.shape).astype(d.dtype))


SHAPES = [
    ((3, 4), (4, 5)),
    ((4,), (4,)),
    ((4,), (2, 4, 5)),
    ((2, 3, 4), (4,)),
    ((2, 6, 3, 4), (4, 5)),
    ((2, 1, 3, 4), (6, 4, 5)),
    ((3, 0), (0, 5)),
    ((0, 3, 4), (4, 5)),
]


@pytest.mark.parametrize("shapes", SHAPES, ids=str)
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_results_and_gradients_under_jit(jax, random, shapes, dtype):
    def ours(a, b, c, bias):
        return cutlass.matmul(a, b, c, alpha=0.5, beta=-2, bias=bias), cutlass.matmul(a, b)

    def theirs(a, b, c, bias):
        return 0.5 * a @ b - 2 * c + bias, a @ b

    result = (np.ones(shapes[0]) @ np.ones(shapes[1])).shape
    arrays = random(*shapes, result, result[-1:], dtype=dtype)
    assert_close(jax, jax.jit(ours)(*arrays), theirs(*arrays))
    both = [jax.jit(functools.partial(pulled_back, jax, lambda *x, f=f: sum(f(*x)))) for f in (ours, theirs)]
    assert_close(jax, *(function(*arrays) for function in both))


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations_epilogues_and_traced_scales(jax, random, activation):
    activate = {"gelu": lambda x: jax.nn.gelu(x, False), "gelu_tanh": jax.nn.gelu}.get(activation)
    activate, mask = activate or getattr(jax.nn, activation), np.tri(3, 5, dtype=bool)

    def gated(x, gate, mask, np=np):
        return np.where(mask, x * np.sin(gate), -1)

    def ours(a, b, c, alpha, beta, gate):
        inputs = {"epilogue": gated, "epilogue_inputs": (gate, mask)}
        return cutlass.matmul(a, b, c, alpha=alpha, beta=beta, activation=activation, **inputs)

    def theirs(a, b, c, alpha, beta, gate):
        return gated(activate(alpha * a @ b + beta * c), gate, mask, jax.numpy)

    a, b, c, alpha, gate = random((2, 3, 4), (4, 5), (3, 1), (), (5,))
    arrays = a, b, c, alpha, 0 * alpha, gate
    assert_close(jax, jax.jit(ours)(*arrays), theirs(*arrays))
    assert_close(jax, *(jax.jit(functools.partial(pulled_back, jax, f))(*arrays) for f in (ours, theirs)))


def test_every_function_has_its_derivative(jax, random):
    from cutlass_py.linalg._tracing import UFUNCS

    def total(x, y, library):
        ufuncs = {getattr(library, name): 2 * (name == "arccosh") for name in sorted(UFUNCS)}
        arity = [getattr(np, name).nin for name in sorted(UFUNCS)]
        return sum(f(*(x + shift, y)[:n]) * x for (f, shift), n in zip(ufuncs.items(), arity, strict=True))

    def ours(a, b, y):
        return cutlass.matmul(a, b, epilogue=functools.partial(total, library=np), epilogue_inputs=[y])

    arrays = [abs(x) % 0.5 + 0.1 for x in random((3, 2), (2, 4), (4,))]
    functions = ours, lambda a, b, y: total(a @ b, y, jax.numpy)
    assert_close(jax, *(jax.jit(functools.partial(pulled_back, jax, f))(*arrays) for f in functions))


@pytest.mark.parametrize("shapes", SHAPES[:4], ids=str)
def test_vmap_over_any_of_the_arguments(jax, random, shapes):
    result = (np.ones(shapes[0]) @ np.ones(shapes[1])).shape
    arrays = random(*[(*shape, 2) for shape in (*shapes, result[-1:])])
    for axes in list(itertools.product([None, -1], repeat=3))[1:]:
        given = [x if axis else x[..., 0] for x, axis in zip(arrays, axes, strict=True)]
        functions = (lambda a, b, bias: cutlass.matmul(a, b, bias=bias)), lambda a, b, bias: a @ b + bias
        assert_close(jax, *(jax.jit(jax.vmap(function, axes))(*given) for function in functions))


@pytest.mark.parametrize("is_invariant", [False, True])
def test_transformations_nest(jax, random, is_invariant):
    def ours(a, b):
        return cutlass.matmul(
            cutlass.matmul(a, b), b.T, activation="tanh", batch_invariant=is_invariant
        ).sum()

    def theirs(a, b):
        return jax.numpy.tanh(a @ b @ b.T).sum()

    def squares(function):
        return lambda a, b: sum((x**2).sum() for x in jax.grad(function, (0, 1))(a, b))

    a, b = random((2, 3, 4), (4, 5))
    for transform in [
        lambda f: jax.grad(f, (0, 1)),
        lambda f: jax.jit(jax.jacfwd(f, (0, 1))),
        lambda f: jax.jit(jax.hessian(f, (0, 1))),
        lambda f: jax.jit(jax.grad(squares(f), (0, 1))),
        lambda f: jax.jit(jax.vmap(jax.grad(f, 1), (0, None))),
        lambda f: jax.jit(jax.grad(jax.checkpoint(f), 1)),
        lambda f: jax.grad(lambda a, b: jax.lax.scan(lambda s, x: (s + f(x, b), None), 0.0, a)[0], 1),
    ]:
        assert_close(jax, transform(ours)(a, b), transform(theirs)(a, b))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float8_e4m3fn"])
@pytest.mark.parametrize("out_dtype", [None, "float32", "complex64"])
def test_narrow_types_have_gradients_of_their_own_type(jax, random, dtype, out_dtype):
    # Sums of so few small integers are exact in any type.
    a, b = (x.clip(-1, 1).round().astype(dtype) for x in random((6, 16), (16, 6)))
    d, grads = jax.jit(
        functools.partial(pulled_back, jax, functools.partial(cutlass.matmul, out_dtype=out_dtype))
    )(a, b)
    expected, wide = pulled_back(jax, jax.numpy.matmul, a.astype(float), b.astype(float))
    assert_close(jax, (d, grads), (expected.astype(d.dtype), [x.astype(dtype) for x in wide]), 0)


def test_the_tangent_of_an_fp8_gradient(jax, random):
    def tangent(function, a, b):
        return jax.jvp(lambda b: pulled_back(jax, function, a, b)[1][0], (b,), (b,))[1]

    a, b = (x.clip(-1, 1).round() for x in random((16, 16), (16, 16)))
    narrow = tangent(cutlass.matmul, a.astype("float8_e4m3fn"), b.astype("float8_e4m3fn"))
    assert_close(jax, narrow, tangent(jax.numpy.matmul, a, b).astype(narrow.dtype), 0)


def test_a_small_alpha_does_not_flush_a_float16_gradient(jax, random):
    a, b = jax.numpy.ones((8, 8), "float16"), jax.numpy.full((8, 8), 2.0**15, "float16")
    grad = jax.grad(lambda a: cutlass.matmul(a, b, alpha=2.0**-30, out_dtype="float32").sum())(a)
    assert (grad == 2.0**-12).all()


def test_a_gradient_takes_an_integer_of_any_size(jax, random):
    functions = functools.partial(cutlass.matmul, alpha=2**70), lambda a, b: a @ b * 2.0**70
    arrays = random((3, 4), (4, 5))
    assert_close(jax, *(pulled_back(jax, function, *arrays) for function in functions))


def test_integers_and_saturation(jax, random):
    def total(scale, dtype):
        d = cutlass.matmul(a, a, epilogue=np.multiply, epilogue_inputs=[scale], out_dtype=dtype)
        return d.astype("float32").sum(), d

    a, scale = jax.numpy.full((16, 16), 8, "int8"), jax.numpy.ones(16, "float32")
    for dtype, value, slope in ("float32", 1024, 2**14), ("float8_e4m3fn", 448, 2**14), ("int8", 127, 0):
        grad, d = jax.grad(total, has_aux=True)(scale, dtype)
        assert (d.astype(float) == value).all() and (grad == slope).all()


def test_a_gradients_call_keeps_the_invariant_bits(jax, random):
    arrays = random((8, 64), (64, 16), (16,), dtype="float32")
    options = {"alpha": 0.3, "batch_invariant": True}
    d, _ = jax.vjp(functools.partial(cutlass.matmul, **options), *arrays)
    assert (np.asarray(d) == cutlass.reference.matmul(*map(np.asarray, arrays), **options)).all()


def test_programs_that_differ_in_the_sign_of_a_zero(jax, random):
    def function(a):
        return [cutlass.matmul(a, a, epilogue=np.copysign, epilogue_inputs=[zero]) for zero in (0.0, -0.0)]

    positive, negative = jax.jit(function)(jax.numpy.ones((4, 4)))
    assert (positive == 4).all() and (negative == -4).all()


def test_the_gradients_of_a_layer_copy_no_transpose(jax, random):
    program = jax.make_jaxpr(functools.partial(pulled_back, jax, cutlass.matmul))(*random((8, 4), (4, 16)))
    names = [equation.primitive.name for equation in program.eqns]
    assert names.count("cutlass_py_matmul") == 3 and "transpose" not in names


def test_traced_refusals(jax):
    a, array = jax.numpy.ones((8, 8)), np.ones((8, 8), np.float32)
    for function, error, words in [
        (lambda a: cutlass.matmul(a, a[:3]), ValueError, "do not match"),
        (lambda a: cutlass.matmul(a, a, bias=a[:3]), ValueError, r"bias has shape \(3, 8\)"),
        (lambda a: cutlass.matmul(a, a.astype("float16")), TypeError, "must have one type"),
        (lambda a: cutlass.matmul(a, a, out=array), ValueError, "out cannot be given"),
        (lambda a: cutlass.matmul(a, a, stream=0), ValueError, "stream cannot be given"),
        (lambda a: cutlass.matmul(a, a, out_dtype=np.float64), TypeError, "result is float64, which JAX"),
        (lambda a: cutlass.matmul(a, np.ones((8, 8))), TypeError, "b is float64, which JAX would make"),
        (lambda a: cutlass.matmul(np.ma.array(array), a), TypeError, "not MaskedArray"),
        (lambda a: cutlass.matmul(a, [1] * 8), TypeError, "b must be JAX's or NumPy's, not list"),
        (lambda a: cutlass.MatmulPlan(array, array)(array, a), TypeError, "b is a value that JAX is tracing"),
    ]:
        with pytest.raises(error, match=words):
            jax.jit(function)(a)


SHARDED = """
    import jax
    import numpy as np
    import pytest
    from jax.sharding import AxisType, NamedSharding, PartitionSpec as P
    import cutlass_py as cutlass

    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", 2)
    a, b = np.random.default_rng(0).integers(-2, 3, (2, 8, 8)).astype(np.float32)
    mesh = jax.make_mesh((2,), ["x"], (AxisType.Auto,))

    def layer(a, b):
        return cutlass.matmul(a, b, bias=b[0], activation="relu")

    def gradients(function):
        return jax.jit(jax.value_and_grad(lambda a, b: (function(a, b) ** 2).sum(), (0, 1)))

    expected = gradients(lambda a, b: jax.nn.relu(a @ b + b[0]))(a, b)
    by_rows = jax.shard_map(layer, mesh=mesh, in_specs=(P("x"), P()), out_specs=P("x"))
    jax.tree.map(np.testing.assert_array_equal, gradients(by_rows)(a, b), expected)
    for spec in P("x"), P(None, "x"):
        sharded = jax.device_put(a, NamedSharding(mesh, spec))
        jax.tree.map(np.testing.assert_array_equal, gradients(layer)(sharded, b), expected)

    explicit = NamedSharding(jax.make_mesh((2,), ["x"], (AxisType.Explicit,)), P("x"))
    with pytest.raises(ValueError, match="a is explicitly sharded"):
        jax.jit(layer)(jax.device_put(a, explicit), b)
    print("agreed")
"""


@pytest.mark.usefixtures("jax")
def test_two_devices():
    assert output(start(SHARDED)) == "agreed"


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["gpu"], indirect=True)
@pytest.mark.parametrize("size", [4096, 4099])
def test_kernels_are_ordered_among_xlas(jax, device, size):
    """Rows of odd length are packed, in scratch memory."""

    @jax.jit
    def chain(x, identity):
        return jax.lax.fori_loop(0, 20, lambda _, x: cutlass.matmul(x + 1, identity), x)

    identity = jax.device_put(np.eye(size, dtype=np.float16), device)
    assert (np.asarray(chain(0 * identity, identity)) == 20).all()
