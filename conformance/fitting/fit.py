"""Fits every cost model's weights to `timings.csv`, and rewrites them in the package's source.

A model that has a `Correction` then has that trained anew.
"""

import argparse
import functools
import inspect
import re
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

from cutlass_py.backends.cuda.common import correction
from cutlass_py.backends.cuda.common.gpu import H100
from cutlass_py.backends.cuda.families import FAMILIES
from cutlass_py.backends.cuda.families.wgmma import layer_cost
from cutlass_py.backends.cuda.planning.route import Route

from . import timings
from .problems import HELD_OUT, problem_of
from .train import train

# A choice depends only on the differences between one problem's kernels, so the error that they share counts
# for less.
_SHARED_ERROR = 0.3
# Errors of over this share count linearly, so that a few odd kernels do not bend the rest.
_OUTLIER = 0.03
# Errors matter most where they lead to a slow kernel. So a problem's regret counts too, averaged over the
# kernels whose estimates are within about `_NEAR` of the least.
_REGRET, _NEAR = 2, 0.01


class Recording:
    """Timed kernels as columns of counts, so that any weights give all their estimates at once."""

    def __init__(self, timed):
        """A layer counts twice: by its own model for its shortlist, and by the general ones for all."""
        cases = [(problem_of(row), times, _route_counts) for row, times in timed.items()]
        for problem, times, _ in list(cases):
            listed = [
                config for _, config in FAMILIES["wgmma"].rank_shortlist(problem, H100) if config in times
            ]
            cases += [(problem, {config: times[config] for config in listed}, _layer_counts)] * bool(listed)
        self.measured = np.array([time for _, times, _ in cases for time in times.values()])
        self.problems = np.repeat(np.arange(len(cases)), [len(times) for _, times, _ in cases])
        self._starts = np.searchsorted(self.problems, np.arange(len(cases)))
        steps = defaultdict(list)
        kernels = (count(problem, config) for problem, times, count in cases for config in times)
        for index, launches in enumerate(kernels):
            for counts in launches:
                steps[sys.modules[type(counts).__module__]].append((index, counts))
        self._models = {
            model: (np.array([index for index, _ in found]), _columns([counts for _, counts in found]))
            for model, found in steps.items()
        }
        # The fit changes one model's weights at a time.
        self._share = functools.lru_cache(4 * len(steps))(self._weigh)
        self._best = np.array([min(times.values()) for _, times, _ in cases])
        # How wrong a slow kernel's estimate is matters little, as long as it is not chosen.
        self._importance = (self._best[self.problems] / self.measured) ** 2

    def weights(self):
        """The package's own, by the module of each cost model."""
        return {model: model.Weights() for model in self._models}

    def estimates(self, weights):
        return sum(self._share(model, weights[model]) for model in self._models)

    def _weigh(self, model, weights):
        indices, counts = self._models[model]
        return np.bincount(indices, counts.weigh(weights), len(self.measured))

    def examples(self, model, weights):
        """For each timing: what `model`'s correction reads, and its estimate."""
        indices, counts = self._models[model]
        times = counts.weigh(weights[model])
        read = correction.inputs(counts, times, np.arange(len(times)))
        inputs = np.zeros((len(self.measured), read.shape[1]), read.dtype)
        inputs[indices], own = read, np.bincount(indices, times, len(self.measured))
        return inputs, own

    def train(self, weights):
        """Each correction's arrays. Each is trained beside those before it, so that the families compare."""
        networks = {}
        for model in (model for model in weights if hasattr(model, "CORRECTION")):
            inputs, own = self.examples(model, weights)
            others = self.corrected(weights, networks) - own
            columns = inputs, own, others, self.measured, self._importance, self.problems
            has_model = np.isin(self.problems, self.problems[self._models[model][0]])
            networks[model] = train(*(x[has_model] for x in columns))
        return networks

    def corrected(self, weights, networks):
        estimates = self.estimates(weights)
        for model, arrays in networks.items():
            inputs, own = self.examples(model, weights)
            estimates += own * np.expm1(correction.logarithms(arrays, inputs))
        return estimates

    def residuals(self, weights):
        with np.errstate(all="ignore"):
            logs = np.nan_to_num(np.log(self.estimates(weights)), nan=20, posinf=20, neginf=-20)
        return np.concatenate([self._errors(logs), _REGRET * self._risks(logs) / _OUTLIER])

    def _risks(self, logs):
        chances = np.exp((np.minimum.reduceat(logs, self._starts)[self.problems] - logs) / _NEAR)
        regrets = np.log(self.measured / self._best[self.problems])
        mean = np.bincount(self.problems, chances * regrets**2) / np.bincount(self.problems, chances)
        return np.sqrt(mean + 1e-6)

    def _errors(self, logs):
        errors = logs - np.log(self.measured)
        shared = np.bincount(self.problems, errors * self._importance) / np.bincount(
            self.problems, self._importance
        )
        errors = (errors - (1 - _SHARED_ERROR) * shared[self.problems]) / _OUTLIER
        return errors * np.sqrt(2 * self._importance / (1 + np.hypot(1, errors)))

    def loss(self, weights):
        return np.mean(self.residuals(weights) ** 2)

    def regrets(self, estimates):
        """For each problem, the time of the kernel with the least estimate, over the best time."""
        ranked = np.lexsort((estimates, self.problems))
        return self.measured[ranked[self._starts]] / self._best


def _route_counts(problem, config):
    return [step.count(H100) for step in Route(problem, config).steps]


def _layer_counts(problem, config):
    return [layer_cost.count(problem, layer_cost.Option.of(config, H100), H100)]


def _columns(records):
    """Tuples, however nested, as one whose leaves are arrays."""
    if not isinstance(records[0], tuple):
        return np.array(records) + 0  # Truth values become numbers.
    return getattr(records[0], "_make", tuple)(map(_columns, zip(*records, strict=True)))


def split(timed):
    """The problems to fit to, and those that are held out."""
    held_out = dict([*timed.items()][::HELD_OUT])
    return {row: times for row, times in timed.items() if row not in held_out}, held_out


def fit(recording):
    """Least squares on the weights' logarithms, which keeps them positive, from today's values."""
    start = recording.weights()

    def scaled(logs):
        factors = iter(np.exp(logs))
        return {model: w._make(value * next(factors) for value in w) for model, w in start.items()}

    count = sum(map(len, start.values()))
    return scaled(least_squares(lambda logs: recording.residuals(scaled(logs)), np.zeros(count), ftol=3e-6).x)


def rewrite(model, weights):
    old = new = inspect.getsource(model.Weights)
    for name, value in weights._asdict().items():
        digits = np.format_float_positional(value, 3, fractional=False, trim="-")
        new = re.sub(rf"(?m)^(    {name}: float = )\S+", rf"\g<1>{digits}", new)
    path = Path(model.__file__)
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")


def report(title, recording, estimates):
    regrets, errors = recording.regrets(estimates), estimates / recording.measured - 1
    print(
        f"{title}: the chosen kernel takes {np.exp(np.log(regrets).mean()):.4f} of the best one's time on "
        f"average and {regrets.max():.2f} at worst; the median estimate is {np.median(abs(errors)):.1%} off"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dry-run", action="store_true", help="print how well they fit, and change nothing")
    parser.add_argument("--keep-weights", action="store_true", help="only train the corrections")
    options = parser.parse_args()
    fitted, held_out = map(Recording, split(timings.read()))
    weights = fitted.weights() if options.keep_weights else fit(fitted)
    networks = fitted.train(weights)
    report("Held out, by the old weights", held_out, held_out.estimates(fitted.weights()))
    report("Held out, by the new", held_out, held_out.estimates(weights))
    report("Held out, corrected", held_out, held_out.corrected(weights, networks))
    report("Fitted, corrected", fitted, fitted.corrected(weights, networks))
    for model, values in {} if options.dry_run else weights.items():
        rewrite(model, values)
        if model in networks:
            np.savez_compressed(model.CORRECTION.path, *networks[model])


if __name__ == "__main__":
    main()
