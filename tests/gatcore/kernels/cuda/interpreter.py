"""Triton's interpreter, which runs the kernels where there is no card."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace


def hasten():
    """Half of its time goes on patching Triton anew in every call, and on overflow checks that it ignores."""
    from triton.runtime import interpreter

    patch = interpreter._patch_lang
    interpreter._patch_lang = cache(
        lambda function: patch(function) and SimpleNamespace(restore=lambda: None)
    )
    builder = interpreter.interpreter_builder
    builder.options = replace(builder.options, sanitize_overflow=False)
