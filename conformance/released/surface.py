"""The package's public names, parameters and flags. ``python -m conformance.released.surface`` pins them.

A file of pins has a heading for each namespace, and under it a line for each name. The words of a line are
the name, its constructors or overloads, and its members: ``Plan (a,b=,*,c=) run(stream=) shape``. A ``=``
marks a default, and a number stands for a parameter that is only positional.
"""

import enum
import importlib
import inspect
import re
from pathlib import Path

import typer.main
from typer.testing import CliRunner

import cutlass_py
from conformance.harness import binding
from cutlass_py.cli import app

COMMAND = "cutlass-py"
_VARIADIC = {inspect.Parameter.VAR_POSITIONAL: "*args", inspect.Parameter.VAR_KEYWORD: "**kwargs"}


def pinned():
    """Each namespace of each file of pins: its release, its name, and the words after each of its names."""
    for file in sorted(Path(__file__).parent.glob("surface-*.txt")):
        for section in file.read_text(encoding="utf-8").split("\n\n"):
            (namespace,), *lines = map(str.split, section.splitlines())
            yield file.stem.partition("-")[2], namespace, {name: words for name, *words in lines}


def current(namespace):
    """The words after each name of a namespace, as the package is now."""
    if namespace == COMMAND:
        return dict(_flags(typer.main.get_command(app), [COMMAND]))
    module = importlib.import_module(namespace)
    return {name: [*_words(getattr(module, name))] for name in module.__all__}


def serves(now, then):
    """Whether the word `now` allows all that the word `then` did."""
    (name, order, names, needed), (old_name, old_order, old_names, old_needed) = map(_parts, (now, then))
    if name != old_name or "(" not in then:
        return name == old_name
    return "(" in now and order[: len(old_order)] == old_order and names >= old_names and needed <= old_needed


def _parts(word):
    """Its name, its positional parameters, all its parameters, and those that a call must pass."""
    name, _, listed = word.removesuffix(")").partition("(")
    parameters = [each for each in listed.split(",") if each]
    order = [each.removesuffix("=") for each in listed.partition("*")[0].split(",") if each]
    needed = {each for each in parameters if each[0] != "*" and each[-1] != "="}
    return name, order, {each.removesuffix("=") for each in parameters} - {"*"}, needed


def _flags(command, path):
    flags = [flag for each in command.params for flag in each.opts + each.secondary_opts if flag[0] == "-"]
    if command.context_settings.get("allow_extra_args"):  # It parses its own, which its help lists.
        shown = CliRunner().invoke(app, [*path[1:], "--help"], env={"COLUMNS": "400"}).output
        flags = dict.fromkeys(re.findall(r"(?<= )--[\w:-]*\w", shown))
    yield "/".join(path), [*flags]
    for name, child in getattr(command, "commands", {}).items():
        yield from _flags(child, [*path, name])


def _words(value):
    if inspect.isfunction(value) or (isinstance(value, type) and not isinstance(value, enum.EnumType)):
        yield from _calls("", value)
    if isinstance(value, type):
        # A template's instantiations make objects, whose members follow a dot.
        for prefix, owner in ("", value), (".", getattr(value, "_object", object)):
            for name in sorted({*binding.public_names(owner), "__call__", *["__init__"] * bool(prefix)}):
                member = getattr(owner, name, None)
                if inspect.isfunction(member) or (inspect.ismethod(member) and name[0] != "_"):
                    yield from _calls(prefix + name, member)
                elif name[0] != "_":
                    yield prefix + name


def _calls(name, function):
    """A word for each way to call it. Only a function that takes ``*args`` needs its overloads for that."""
    has_init = isinstance(function, type) and inspect.isfunction(function.__init__)
    own = inspect.signature(function.__init__ if has_init else function)
    is_variadic = any(each.kind is each.VAR_POSITIONAL for each in own.parameters.values())
    for signature in binding.signatures(function) if is_variadic else [own]:
        words = []
        for each in signature.parameters.values():
            if each.name in ("self", "cls") or each.name.startswith("_"):
                continue
            if each.kind is each.KEYWORD_ONLY and not any(word[0] == "*" for word in words):
                words.append("*")
            word = {each.POSITIONAL_ONLY: str(len(words)), **_VARIADIC}.get(each.kind, each.name)
            words.append(word + "=" * (each.default is not each.empty))
        if words != [*_VARIADIC.values()]:
            yield f"{name}({','.join(words)})"
        elif name and "__" not in name:
            yield name


if __name__ == "__main__":
    namespaces = [module.__name__ for module in binding.public_modules()]
    sections = [
        "\n".join([namespace, *(" ".join([name, *words]) for name, words in current(namespace).items())])
        for namespace in (*namespaces, "cutlass_py.torch", COMMAND)
    ]
    # A release's pins are never rewritten.
    with (
        Path(__file__).with_name(f"surface-{cutlass_py.__version__}.txt").open("x", encoding="utf-8") as file
    ):
        file.write("\n\n".join(sections) + "\n")
