"""Teaches numba three vector types, and how to call a few lines of LLVM on them."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import lower_cast, models, overload, register_model

LANES = 16

Decorator = Callable[[Callable[..., Any]], Any]
intrinsic: Decorator = extending.intrinsic

INT = ir.IntType(32)
BITS = ir.IntType(LANES)
FLOATS = ir.VectorType(ir.FloatType(), LANES)
WORDS = ir.VectorType(INT, LANES)
MASK = ir.VectorType(ir.IntType(1), LANES)


class LanesType(types.Type):  # type: ignore[misc]
    """A scalar converts to it by filling every lane."""

    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(name=f"Lanes({element})")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Number) else None


floats = LanesType(types.float32)
words = LanesType(types.uint32)
mask = LanesType(types.boolean)


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, {floats: FLOATS, words: WORDS, mask: MASK}[kind])


@lower_cast(types.Number, LanesType)  # type: ignore[untyped-decorator]
def _fill(context: Any, builder: Any, source: Any, target: LanesType, scalar: Any) -> Any:
    return repeat(builder, context.cast(builder, scalar, source, target.element))


def repeat(builder: Any, scalar: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(scalar.type, LANES)(ir.Undefined), scalar, INT(0))
    return builder.shuffle_vector(vector, vector, WORDS(None))


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def instruction(result: Any, *operands: Any) -> Decorator:
    """Makes `emit(builder, *values)` callable from numba, with its arguments cast to the given types."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            given = zip(cgutils.unpack_tuple(builder, arguments[0]), signature.args[0], operands, strict=True)
            return emit(builder, *(context.cast(builder, *cast) for cast in given))

        return intrinsic(lambda typing, *given: (result(types.StarArgTuple.from_types(given)), generate))

    return define


def define_operator(symbols: list[Any], kind: LanesType, result: LanesType, emit: Callable[..., Any]) -> None:
    """The left operand is a vector of this kind; the right one may also be a scalar."""
    apply = instruction(result, kind, kind)(emit)
    for symbol in symbols:
        overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if a == kind else None)
