"""Trains a cost model's `Correction` on what its fitted weights leave unexplained."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np

from cutlass_py.backends.cuda.common.correction import logarithms

_WIDTHS = 96, 48, 1
_PASSES, _BATCH = 400, 24  # Over all the problems, and problems in a step.
_RATE, _DECAY = 3e-3, 0.4
# As in `fit`: the error that a problem's kernels share counts for less, and a large one counts linearly.
_SHARED_ERROR, _OUTLIER = 0.2, 0.02


def train(inputs, estimates, others, measured, importance, problems):
    """A `Correction`'s arrays. Each argument has a row for each timing, sorted by problem.

    `estimates` are the microseconds that it corrects, and `others` those of the rest of the route.
    """
    known = inputs[estimates > 0]
    scaling = [x.astype(np.float16) for x in (known.mean(0), known.std(0) + 0.05)]
    data = _by_problem(problems, inputs, estimates, others, measured, importance)
    draw = np.random.default_rng(0)
    layers = [
        array
        for before, after in itertools.pairwise((inputs.shape[1], *_WIDTHS))
        for array in (
            draw.normal(0, before**-0.5 / (10 if after == 1 else 1), (before, after)),
            np.zeros(after),
        )
    ]
    count = len(data[0]) // _BATCH * _BATCH
    batches = np.concatenate([draw.permutation(len(data[0]))[:count] for _ in range(_PASSES)]).reshape(
        -1, _BATCH
    )
    steps = np.arange(len(batches))
    rates = _RATE * np.minimum(1, steps / 100) * (1 - steps / len(steps))

    def adam(state, step):
        (layers, first, second), (batch, rate) = state, step
        gradients = jax.grad(_loss)(layers, scaling, *(x[batch] for x in data))
        first = jax.tree.map(lambda x, g: 0.9 * x + 0.1 * g, first, gradients)
        second = jax.tree.map(lambda x, g: 0.99 * x + 0.01 * g * g, second, gradients)
        moves = jax.tree.map(lambda x, f, s: f / (s**0.5 + 1e-8) + _DECAY * x, layers, first, second)
        return (jax.tree.map(lambda x, move: x - rate * move, layers, moves), first, second), None

    layers = [*map(jnp.asarray, layers)]
    zeros = [*map(jnp.zeros_like, layers)]
    (layers, _, _), _ = jax.lax.scan(adam, (layers, zeros, zeros), (batches, rates))
    return [*scaling, *(np.asarray(x, np.float16) for x in layers)]


def _by_problem(problems, *columns):
    """With a row for each problem. Short ones repeat a timing, with 0 in the last column: its importance."""
    _, starts, lengths = np.unique(problems, return_index=True, return_counts=True)
    places = np.arange(lengths.max())
    rows = starts[:, None] + np.minimum(places, lengths[:, None] - 1)
    *columns, importance = (jnp.asarray(x[rows]) for x in columns)
    return *columns, importance * (places < lengths[:, None])


def _loss(layers, scaling, inputs, estimates, others, measured, importance):
    corrected = others + estimates * jnp.exp(logarithms([*scaling, *layers], inputs, jnp))
    errors = jnp.log(corrected / measured)
    shared = jnp.average(errors, 1, importance, keepdims=True)
    return jnp.mean(importance * jnp.hypot(1, (errors - (1 - _SHARED_ERROR) * shared) / _OUTLIER))
