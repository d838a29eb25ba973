"""Triton's interpreter, which runs the kernels where there is no card."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace


def hasten():
    """Most of its time goes on patching Triton anew in every call, on overflow checks that it ignores, and
    on describing the same few types again and again.
    """
    from triton.language import core
    from triton.runtime import interpreter

    patch = interpreter._patch_lang
    interpreter._patch_lang = cache(
        lambda function: patch(function) and SimpleNamespace(restore=lambda: None)
    )
    builder = interpreter.interpreter_builder
    builder.options = replace(builder.options, sanitize_overflow=False)

    interpreter._get_np_dtype = _by_name(interpreter._get_np_dtype)
    build_type, build_tensor, types = core.block_type.__init__, core.tensor.__init__, {}

    def copy_type(self, element_ty, shape):
        key = element_ty.name, *map(int, shape)
        if key not in types:
            build_type(self, element_ty, shape)
            types[key] = vars(self)
        vars(self).update(types[key])

    @_by_name
    def tensor_fields(type):
        blank = object.__new__(core.tensor)
        build_tensor(blank, None, type)
        return vars(blank)

    core.block_type.__init__ = copy_type
    core.tensor.__init__ = lambda self, handle, type: vars(self).update(tensor_fields(type), handle=handle)


def _by_name(function):
    """Remembers a function of a type. Some of Triton's types cannot be hashed, but their names say all."""
    known = {}

    def remembered(type):
        if type.name not in known:
            known[type.name] = function(type)
        return known[type.name]

    return remembered
