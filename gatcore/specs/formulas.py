"""Arithmetic written in a spec.

A formula is parsed into a tree of listed operations and never executed as Python. All its numbers are
floats and its length is limited, so the cost of evaluating it is bounded.
"""

import ast
import math
import operator
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any
from unicodedata import normalize

import numpy as np

from gatcore.activation import LEAKY_SLOPE

MAX_LENGTH = 300
MAX_EXPONENT = 100

Lookup = Callable[[str], Any]

_CONSTANTS = {"pi": math.pi, "e": math.e}
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}
# numpy and torch spell these alike, so one table serves both.
_SHARED = (
    "abs",
    "ceil",
    "cos",
    "cosh",
    "exp",
    "floor",
    "log",
    "log10",
    "log2",
    "round",
    "sign",
    "sin",
    "sqrt",
    "tanh",
)
_FUNCTIONS: dict[str, tuple[int, Callable[..., Any]]] = {
    **{name: (1, lambda xp, x, name=name: getattr(xp, name)(x)) for name in _SHARED},
    "leaky_relu": (1, lambda xp, x: xp.maximum(x, LEAKY_SLOPE * x)),
    "relu": (1, lambda xp, x: xp.maximum(x, xp.zeros_like(x))),
    "sigmoid": (1, lambda xp, x: (1 + xp.tanh(x / 2)) / 2),
    "max": (2, lambda xp, x, y: xp.maximum(x, y)),
    "min": (2, lambda xp, x, y: xp.minimum(x, y)),
}


class FormulaError(ValueError):
    """A formula that is malformed, or has no finite value."""


@lru_cache(maxsize=256)
def parse(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise FormulaError(f"a formula may have at most {MAX_LENGTH} characters")
    try:
        # The field `lambda` is a keyword to Python's parser.
        tree = ast.parse(re.sub(r"\blambda\b", "lambda_", text.strip()), mode="eval").body
    except (SyntaxError, ValueError):
        raise FormulaError(f"{text!r} is neither a number nor a formula") from None
    _check(tree)
    return tree


@lru_cache(maxsize=256)
def names_in(text: str) -> list[str]:
    """All the variables that a formula may read, as the parser spells them. It need not be well formed."""
    return [name.removesuffix("_") for name in re.findall(r"[^\W\d]\w*", normalize("NFKC", text))]


def _check(node: ast.expr) -> None:
    match node:
        case ast.Name():
            pass
        case ast.Constant(value) if type(value) in (int, float):
            pass
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            _check(operand)
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            _check(left)
            _check(right)
        case ast.BinOp(op=ast.BitXor()):
            raise FormulaError("write a power with **, not ^")
        case ast.Call(ast.Name(name), arguments, []):
            if name not in _FUNCTIONS:
                raise FormulaError(f"unknown function {name!r}; choose from {', '.join(sorted(_FUNCTIONS))}")
            if len(arguments) != _FUNCTIONS[name][0]:
                raise FormulaError(f"{name} takes {_FUNCTIONS[name][0]} argument(s)")
            for argument in arguments:
                _check(argument)
        case _:
            raise FormulaError(
                f"{ast.unparse(node)!r} is not allowed; a formula holds only numbers, names, "
                "+ - * / ** and the listed functions"
            )


def evaluate_with(xp: Any, text: str, lookup: Lookup, lift: Callable[[Any], Any]) -> Any:
    """The value under the array library `xp`, where `lift` turns a number into one of its arrays."""

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return lift(_CONSTANTS[name] if name in _CONSTANTS else lookup(name.removesuffix("_")))
            case ast.UnaryOp(op, operand):
                return _OPERATORS[type(op)](value(operand))
            case ast.BinOp(left, op, right):
                first, second = value(left), value(right)
                if isinstance(op, ast.Pow) and xp is np and np.any(abs(second) > MAX_EXPONENT):
                    raise FormulaError(f"an exponent must lie within ±{MAX_EXPONENT}")
                return _OPERATORS[type(op)](first, second)
            case ast.Call(ast.Name(name), arguments):
                return _FUNCTIONS[name][1](xp, *map(value, arguments))
            case _:
                return lift(float(ast.literal_eval(node)))

    return value(parse(text))


def evaluate(text: str, lookup: Lookup) -> Any:
    """The value in float64, which must be finite."""
    try:
        with np.errstate(all="raise", under="ignore"):
            result = evaluate_with(np, text, lookup, np.float64)
    except ArithmeticError as error:
        raise FormulaError(f"{text!r} has no finite value: {error}") from None
    if not np.all(np.isfinite(result)):
        raise FormulaError(f"{text!r} has no finite value")
    return result


def lookup_in(variables: dict[str, Any]) -> Lookup:
    def lookup(name: str) -> Any:
        if name not in variables:
            raise unknown_name(name, list(variables))
        return variables[name]

    return lookup


def unknown_name(name: str, known: list[str]) -> FormulaError:
    return FormulaError(f"unknown name {name!r}; a formula here may use {', '.join([*known, *_CONSTANTS])}")
