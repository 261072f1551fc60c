"""The package's value for a type or a constant, from the full name that g++ prints for it."""

import inspect
import re
from typing import NamedTuple

import numpy as np

import cutlass_py as cutlass
from cutlass_py.core.elements import element_type
from cutlass_py.core.instantiation import PointerType

_TOKEN = re.compile(r"::|[<>,*&]|const\b|-?\w+(?: (?:unsigned|long|int|char)\b)*")
_C_TYPES = {
    "signed char": "i1", "unsigned char": "u1", "short int": "i2", "short unsigned int": "u2",
    "int": "i4", "unsigned int": "u4", "long int": "i8", "long unsigned int": "u8",
    "long long int": "i8", "long long unsigned int": "u8", "float": "f4", "double": "f8", "bool": "?",
    "__half": "f2",
}  # fmt: skip
_WORDS = {name: element_type(np.dtype(code)) for name, code in _C_TYPES.items()}
_WORDS |= {"true": True, "false": False, "void": None}
_SUB_BYTE = {(4, True): cutlass.int4b_t, (4, False): cutlass.uint4b_t, (1, False): cutlass.uint1b_t}


_TEMPLATES = {
    # Later releases moved these two out of `layout`.
    "PitchLinearShape": cutlass.layout.PitchLinearShape,
    "PitchLinearCoord": lambda: cutlass.layout.PitchLinearCoord,
    "integer_subbyte": lambda bits, signed: _SUB_BYTE[bits, signed],
    "complex": lambda real: element_type(np.result_type(real.dtype, np.complex64)),
}


class _Const(NamedTuple):
    type: object


def from_printed(text, templates=None):
    """The value of `text`, such as ``cutlass::Array<float, 4, true>``.

    Template arguments beyond those that our class takes are dropped, since releases after 2.0 added them.
    Where that is not enough, `templates` maps a name under ``cutlass::`` to a function of all the arguments.
    """
    tokens = _TOKEN.findall(text)[::-1]

    def takes(token):
        return bool(tokens) and tokens[-1] == token and tokens.pop()

    def parse():
        is_const = takes("const")
        value = scoped() if takes("cutlass") else word(tokens.pop())
        is_const = takes("const") or is_const
        if takes("*"):
            return value if isinstance(value, Exception) else PointerType(value, const=bool(is_const))
        # Python has no references, so such a typedef is the type that it refers to.
        return _Const(value) if not takes("&") and is_const else value

    def word(token):
        return _WORDS[token] if token in _WORDS else int(token)

    def scoped():
        value, names = cutlass, []
        while takes("::"):
            names.append(tokens.pop())
            arguments = listed() if takes("<") else None
            # What cannot be made is a fault only if it is used, and not if it is a dropped argument.
            try:
                if special := (_TEMPLATES | (templates or {})).get("::".join(names)):
                    value = special(*arguments or ())
                else:
                    value = getattr(_plain(value), names[-1])
                    value = value if arguments is None else _instantiate(value, arguments)
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                value = error
        return value

    def listed():
        arguments = []
        while not takes(">"):
            takes(",")
            arguments.append(parse())
        return arguments

    value = parse()
    assert not tokens, f"cannot read {text}"
    return _plain(value)


def _plain(value):
    if isinstance(value, Exception):
        raise value
    return _plain(value.type) if isinstance(value, _Const) else value


def _instantiate(template, arguments):
    template = getattr(template, "of", template)
    function = template.__init__ if isinstance(template, type) else template
    parameters = inspect.signature(function).parameters
    count = sum(p.kind <= p.POSITIONAL_OR_KEYWORD and name != "self" for name, p in parameters.items())
    is_const = "const" in parameters and any(isinstance(each, _Const) for each in arguments)
    return template(*map(_plain, arguments[:count]), **({"const": True} if is_const else {}))
