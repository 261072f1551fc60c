"""Kernels' times, their recorder (`nox -s record`), and the cost models' fit to them (`nox -s fit`)."""
