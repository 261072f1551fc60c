"""Benchmarks in processes of their own, which all build and compile at once, and then are timed in turn."""

import json
import os
import subprocess
import sys

_READY, _FIGURES = "Ready to be timed", "Figures:"


class Process:
    """Runs ``python -m module name``, which must call `serve`."""

    def __init__(self, module, name, folder, **environment):
        self._process = subprocess.Popen(
            [sys.executable, "-m", module, name],
            cwd=folder,
            env=os.environ | environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def wait_until_ready(self):
        """Or until it has failed, which `measure` reports."""
        self._is_ready = self._read(_READY) is not None

    def measure(self):
        if self._is_ready:
            print(file=self._process.stdin, flush=True)
        figures = self._read(_FIGURES)
        self.close()
        assert figures, f"{' '.join(self._process.args)} failed; see its standard error"
        return json.loads(figures)

    def close(self):
        with self._process:
            self._process.kill()

    def _read(self, mark):
        """The rest of the next line that starts with `mark`. Libraries may print others."""
        return next((line.removeprefix(mark) for line in self._process.stdout if line.startswith(mark)), None)


def serve(*benchmarks):
    """Run the one that the command line names. Each prepares, and returns a function that measures."""
    import torch

    measure = {each.__name__: each for each in benchmarks}[sys.argv[1]]()
    torch.cuda.synchronize()
    print(_READY, flush=True)
    input()
    print(_FIGURES, json.dumps(measure()), flush=True)
