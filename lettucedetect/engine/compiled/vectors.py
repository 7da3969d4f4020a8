"""Vectors of 64 numbers for Numba's kernels. One vector is one attention head, and fills four registers.

Each operation gives Numba its types and a function that emits LLVM's instructions. Arithmetic takes a plain
number in place of a vector. Arrays are two-dimensional and contiguous, and no index is checked.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numba
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 64

Vector = Any  # It exists only inside kernels.
Typed = tuple[Any, Callable[..., ir.Value]]  # An operation's signature, and what emits its instructions.

_WORD, _FLOAT = ir.IntType(32), ir.FloatType()
_WORDS, _FLOATS = ir.VectorType(_WORD, LANES), ir.VectorType(_FLOAT, LANES)
_REGISTER = 16  # Lanes.
_ROUNDER = 1.5 * 2**23  # A float this large has no fraction, so adding it leaves the rounded value's bits.


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function at its first call. Other threads run beside it."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # No folder can be written, so each process compiles for itself.
        return numba.njit(function, **options)


inlined: Any = numba.njit(forceinline=True, error_model="numpy")
# An operation's callers leave out its first argument, which its type does not say.
intrinsic: Any = extending.intrinsic


class _VectorType(types.Type):
    pass


_floats, _sums = _VectorType("floats"), _VectorType("sums")


@register_model(_VectorType)
class _Layout(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, _FLOATS if kind == _floats else _WORDS)


def _call(builder: Any, name: str, returned: ir.Type, values: Sequence[ir.Value], *flags: str) -> ir.Value:
    kind = ir.FunctionType(returned, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values, fastmath=flags)


def _picked(builder: Any, vector: ir.Value, lanes: Sequence[int], more: ir.Value = None) -> ir.Value:
    """Those lanes of ``vector``, whose numbers go on through ``more``."""
    order = ir.Constant(ir.VectorType(_WORD, len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, more or vector, order)


def _repeated(builder: Any, value: ir.Value) -> ir.Value:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(ir.Undefined), value, _WORD(0))
    return _picked(builder, first, [0] * LANES)


def _on_floats(kinds: Sequence[Any], emit: Callable[..., ir.Value], returned: Any = _floats) -> Typed:
    """An operation on floats alone. ``emit`` gets the builder, and each of them as a vector."""
    return returned(*kinds), partial(_emit_on_floats, emit)


def _emit_on_floats(
    emit: Callable[..., ir.Value], context: Any, builder: Any, signature: Any, values: Sequence[ir.Value]
) -> ir.Value:
    vectors = [
        value if kind == _floats else _repeated(builder, context.cast(builder, value, kind, types.float32))
        for kind, value in zip(signature.args, values, strict=True)
    ]
    return emit(builder, *vectors)


def _address(context: Any, builder: Any, kind: Any, array: Any, place: Sequence[Any], of: ir.Type) -> Any:
    """A pointer to what begins at ``array[place]``."""
    record = context.make_array(kind)(context, builder, array)
    return builder.bitcast(cgutils.get_item_pointer(context, builder, kind, record, place), of.as_pointer())


def _result_of_arithmetic(context: Any) -> Callable[[Any, Any], Any]:
    return lambda left, right: _floats if _floats in (left, right) else None


for _operation, _instruction in (
    (operator.add, ir.IRBuilder.fadd),
    (operator.sub, ir.IRBuilder.fsub),
    (operator.mul, ir.IRBuilder.fmul),
    (operator.truediv, ir.IRBuilder.fdiv),
):
    type_callable(_operation)(_result_of_arithmetic)
    for _sides in (_floats, _floats), (_floats, types.Number), (types.Number, _floats):
        lower_builtin(_operation, *_sides)(partial(_emit_on_floats, _instruction))


@intrinsic
def load(typing: Any, array: Any, row: Any, column: Any) -> Typed:
    """The 64 floats from ``array[row, column]`` on. An array of uint16 holds the bits of bf16."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        stored = ir.VectorType(context.get_data_type(array.dtype), LANES)
        vector = builder.load(_address(context, builder, array, values[0], values[1:], stored), align=1)
        if array.dtype == types.uint16:
            return builder.bitcast(builder.shl(builder.zext(vector, _WORDS), _WORDS(16)), _FLOATS)
        return vector

    return _floats(array, types.intp, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, vector: Any) -> Typed:
    """Write from ``array[row, column]`` on. For an array of integers, the floats are rounded."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        stored = builder.sitofp(values[3], _FLOATS) if vector == _sums else values[3]
        if array.dtype != types.float32:
            bits = builder.bitcast(builder.fadd(stored, _FLOATS(_ROUNDER)), _WORDS)
            stored = builder.trunc(bits, ir.VectorType(ir.IntType(array.dtype.bitwidth), LANES))
        builder.store(stored, _address(context, builder, array, values[0], values[1:3], stored.type), align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp, types.intp, vector), emit


@intrinsic
def prefetch(typing: Any, array: Any, row: Any, column: Any) -> Typed:
    """Start to bring the 64 bytes at ``array[row, column]`` into the second-level cache."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        address = _address(context, builder, array, values[0], values[1:], ir.IntType(8))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, _WORD(0), _WORD(2), _WORD(1)])
        return context.get_dummy_value()

    return types.none(array, types.intp, types.intp), emit


@intrinsic
def filled(typing: Any, number: Any) -> Typed:
    """The same float in each lane."""
    return _on_floats([number], lambda builder, vector: vector)


@intrinsic
def fma(typing: Any, left: Any, right: Any, added: Any) -> Typed:
    """``left * right + added``."""
    return _on_floats(
        [left, right, added], lambda builder, *three: _call(builder, "llvm.fmuladd.v64f32", _FLOATS, three)
    )


@intrinsic
def maximum(typing: Any, left: Any, right: Any) -> Typed:
    """The larger in each lane."""
    return _on_floats(
        [left, right], lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b)
    )


@intrinsic
def minimum(typing: Any, left: Any, right: Any) -> Typed:
    """The smaller in each lane."""
    return _on_floats(
        [left, right], lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b)
    )


@intrinsic
def absolute(typing: Any, vector: Any) -> Typed:
    """Each lane's magnitude."""
    return _on_floats([vector], lambda builder, x: _call(builder, "llvm.fabs.v64f32", _FLOATS, [x]))


@intrinsic
def nearest(typing: Any, vector: Any) -> Typed:
    """Each lane's nearest whole number."""
    return _on_floats([vector], lambda builder, x: _call(builder, "llvm.rint.v64f32", _FLOATS, [x]))


@intrinsic
def ldexp(typing: Any, vector: Any, powers: Any) -> Typed:
    """``vector * 2 ** powers``, for whole powers and results that are normal floats."""

    def emit(builder: Any, x: ir.Value, power: ir.Value) -> ir.Value:
        exponent = builder.shl(builder.fptosi(power, _WORDS), _WORDS(23))
        return builder.bitcast(builder.add(builder.bitcast(x, _WORDS), exponent), _FLOATS)

    return _on_floats([vector, powers], emit)


@intrinsic
def between(typing: Any, vector: Any, first: Any, stop: Any, other: Any) -> Typed:
    """The lanes from ``first`` up to ``stop``, with ``other`` in the rest."""

    def emit(builder: Any, x: ir.Value, low: ir.Value, high: ir.Value, rest: ir.Value) -> ir.Value:
        lanes = _FLOATS([float(lane) for lane in range(LANES)])
        inside = builder.and_(builder.fcmp_ordered(">=", lanes, low), builder.fcmp_ordered("<", lanes, high))
        return builder.select(inside, x, rest)

    return _on_floats([vector, first, stop, other], emit)


@intrinsic
def largest(typing: Any, vector: Any) -> Typed:
    """The largest of the lanes."""

    def emit(builder: Any, x: ir.Value) -> ir.Value:
        return _call(builder, "llvm.vector.reduce.fmax.v64f32", _FLOAT, [x], "nnan")

    return _on_floats([vector], emit, types.float32)


@intrinsic
def total(typing: Any, vector: Any) -> Typed:
    """The sum of the lanes."""

    def emit(builder: Any, x: ir.Value) -> ir.Value:
        return _call(builder, "llvm.vector.reduce.fadd.v64f32", _FLOAT, [_FLOAT(-0.0), x], "reassoc")

    return _on_floats([vector], emit, types.float32)


@intrinsic
def swap_halves(typing: Any, vector: Any) -> Typed:
    """The second half of the lanes, and then the first."""
    order = [lane ^ (LANES // 2) for lane in range(LANES)]
    return _on_floats([vector], lambda builder, x: _picked(builder, x, order))


@intrinsic
def hadamard(typing: Any, vector: Any) -> Typed:
    """The Hadamard transform, which also makes the vector 8 times as long."""

    def emit(builder: Any, x: ir.Value) -> ir.Value:
        for distance in 1, 2, 4, 8, 16, 32:
            partners = _picked(builder, x, [lane ^ distance for lane in range(LANES)])
            signs = _FLOATS([-1.0 if lane & distance else 1.0 for lane in range(LANES)])
            x = _call(builder, "llvm.fmuladd.v64f32", _FLOATS, [x, signs, partners])
        return x

    return _on_floats([vector], emit)


@intrinsic
def empty_sums(typing: Any) -> Typed:
    """64 integer sums that are all 0."""
    return _sums(), lambda context, builder, signature, values: _WORDS(0)


@intrinsic
def add_products(typing: Any, sums: Any, left: Any, row: Any, step: Any, right: Any, line: Any) -> Typed:
    """To each sum, add the dot product of word ``step`` of ``left[row]`` with its word of ``right[line]``.

    A word is 32 bits: two int16 on both sides, or four uint8 on the left and four int8 on the right.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        zero = context.get_constant(types.intp, 0)
        words = _address(context, builder, left, values[1], [values[2], zero], _WORD)
        word = builder.load(builder.gep(words, [values[3]]), align=1)
        others = builder.load(
            _address(context, builder, right, values[4], [values[5], zero], _WORDS), align=1
        )
        has_vnni = "+avx512vnni" in context.codegen().magic_tuple()[2]
        add = _add_by_vnni if has_vnni else _add_plainly
        return add(builder, values[0], _repeated(builder, word), others, left.dtype.bitwidth)

    return _sums(sums, left, types.intp, types.intp, right, types.intp), emit


def _add_by_vnni(builder: Any, sums: ir.Value, left: ir.Value, right: ir.Value, bits: int) -> ir.Value:
    name = "llvm.x86.avx512.vpdpbusd.512" if bits == 8 else "llvm.x86.avx512.vpdpwssd.512"
    parts = []
    for first in range(0, LANES, _REGISTER):
        registers = [_picked(builder, x, range(first, first + _REGISTER)) for x in (sums, left, right)]
        parts.append(_call(builder, name, registers[0].type, registers))
    low = _picked(builder, parts[0], range(LANES // 2), parts[1])
    high = _picked(builder, parts[2], range(LANES // 2), parts[3])
    return _picked(builder, low, range(LANES), high)


def _add_plainly(builder: Any, sums: ir.Value, left: ir.Value, right: ir.Value, bits: int) -> ir.Value:
    """The same sums on any CPU, slowly, so that the kernels can be tested anywhere."""
    down = _WORDS(32 - bits)
    for up in map(_WORDS, range(0, 32, bits)):
        factor = (builder.lshr if bits == 8 else builder.ashr)(builder.shl(left, up), down)
        sums = builder.add(sums, builder.mul(factor, builder.ashr(builder.shl(right, up), down)))
    return sums


@inlined
def exp2(x: Vector) -> Vector:
    """``2 ** x``, to one part in 20,000. ``x`` counts as -60 if it is lower, and must be under 128."""
    x = maximum(x, -60.0)
    whole = nearest(x)
    rest = x - whole
    series = fma(fma(fma(fma(rest, 0.00961813, 0.05583755), rest, 0.24024), rest, 0.69312720), rest, 1.0)
    return ldexp(series, whole)
