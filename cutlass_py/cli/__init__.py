"""The ``cutlass-py`` command. Its flags are public; its modules are not."""

import typer

from . import _cache
from ._explain import explain
from ._info import info
from ._profile import SETTINGS, profile

__all__: list[str] = []

app = typer.Typer(
    help="Profile and explain cutlass_py's GEMM kernels.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command(context_settings=SETTINGS)(profile)
app.command()(explain)
app.command()(info)
app.add_typer(_cache.app, name="cache")


def main() -> None:
    app(prog_name="cutlass-py")
