"""The ``cutlass-py`` command. Its flags are public; its modules are not."""

from typing import Annotated

import typer

from .._version import __version__
from . import _cache
from ._explain import explain
from ._info import info
from ._profile import SETTINGS, profile

__all__: list[str] = []

app = typer.Typer(
    help="Profile and explain cutlass_py's GEMM kernels.",
    no_args_is_help=True,
    context_settings={"help_option_names": ["--help", "-h"]},
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command(context_settings=SETTINGS)(profile)
app.command()(explain)
app.command()(info)
app.add_typer(_cache.app, name="cache")


def _show_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"cutlass_py {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    app(prog_name="cutlass-py")
