"""32 floats as one value inside a kernel, so that sums over columns stay in the processor's vector registers.

A vector takes `+`, `-` and `*` with another or with a float. `<` and `<=` give an integer with one bit for each entry.
A NaN fails every comparison, so it marks an empty entry. LLVM fits the vectors to whatever the processor has.

This is the only module that uses numba's private parts. docs/benchmarks/graphs.md shows what they buy.
"""

import operator
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, cast

import numba
import numpy as np
from llvmlite import ir  # type: ignore[import-untyped, unused-ignore]
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import infer_global, make_concrete_template
from numba.extending import lower_builtin, models, register_model

from lunecut.core.kernels import Function, compiled
from lunecut.core.records import Floats

WIDTH = 32
Vector: TypeAlias = Any

# Callers allocate every array, so the kernels need no reference counts, which would slow their inner loops.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def exact_kernel(function: Function) -> Function:
    """Compile a function that Python calls. Sums keep their order, since a tie can decide an edge."""
    # numba's cache, which goes by name, would miss a change to a helper in another file.
    function.__qualname__ += f"_{_SOURCES:x}"
    return compiled(function, **OPTIONS)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **OPTIONS)(function))


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_NUMBA_VECTOR, _FLOAT, _INTEGER = _VectorType("Vector"), types.float64, types.int64
_NUMBA_BYTES = _VectorType("Bytes")
_ROWS, _BYTE_ROWS = types.Array(_FLOAT, 2, "C"), types.Array(types.int8, 2, "C")
_PAIRS = [(_NUMBA_VECTOR, _NUMBA_VECTOR), (_NUMBA_VECTOR, _FLOAT), (_FLOAT, _NUMBA_VECTOR)]
_VECTOR, _BYTES, _INT32 = ir.VectorType(ir.DoubleType(), WIDTH), ir.VectorType(ir.IntType(8), WIDTH), ir.IntType(32)
register_model(_VectorType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, _BYTES if kind == _NUMBA_BYTES else _VECTOR)
)


def _define(emit: Callable[..., Any], result: Any, cases: list[Any], name: Any = None) -> Any:
    """A function for kernels. `emit(builder, *arguments)` gets each float as a vector, and each array as a pointer."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = list(arguments)
        for place, kind in enumerate(signature.args):
            if kind == _FLOAT:
                first = builder.insert_element(_VECTOR(ir.Undefined), values[place], _INT32(0))
                values[place] = builder.shuffle_vector(first, first, ir.VectorType(_INT32, WIDTH)(None))
            elif kind in (_ROWS, _BYTE_ROWS):
                data = context.make_array(kind)(context, builder, values[place]).data
                values[place] = builder.bitcast(data, (_VECTOR if kind == _ROWS else _BYTES).as_pointer())
        value = emit(builder, *values)
        return context.get_dummy_value() if result == types.none else value

    name = name or emit
    template = make_concrete_template("Vector", name, [result(*case) for case in cases])
    infer_global(name, types.Function(template))
    for case in cases:
        lower_builtin(name, *case)(lower)
    return name


def _call(builder: Any, name: str, *values: Any) -> Any:
    signature = ir.FunctionType(values[0].type, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _bits(builder: Any, relation: str, x: Any, y: Any) -> Any:
    return builder.zext(builder.bitcast(builder.fcmp_ordered(relation, x, y), ir.IntType(WIDTH)), ir.IntType(64))


_define(lambda ll, x, y: ll.fadd(x, y), _NUMBA_VECTOR, _PAIRS, operator.add)
_define(lambda ll, x, y: ll.fsub(x, y), _NUMBA_VECTOR, _PAIRS, operator.sub)
_define(lambda ll, x, y: ll.fmul(x, y), _NUMBA_VECTOR, _PAIRS, operator.mul)
_define(lambda ll, x, y: _bits(ll, "<", x, y), _INTEGER, _PAIRS, operator.lt)
_define(lambda ll, x, y: _bits(ll, "<=", x, y), _INTEGER, _PAIRS, operator.le)

# load(array, row) and store(array, row, vector), on arrays (rows, WIDTH)
load = _define(lambda ll, rows, row: ll.load(ll.gep(rows, [row]), align=8), _NUMBA_VECTOR, [(_ROWS, _INTEGER)])
store = _define(
    lambda ll, rows, row, x: ll.store(x, ll.gep(rows, [row]), align=8), types.none, [(_ROWS, _INTEGER, _NUMBA_VECTOR)]
)
# broadcast(x): a float in every entry; first_entry(x): back again
first_entry = _define(lambda ll, x: ll.extract_element(x, _INT32(0)), _FLOAT, [(_NUMBA_VECTOR,)])
broadcast = _define(lambda ll, x: x, _NUMBA_VECTOR, [(_FLOAT,)])
# larger(x, y) and smaller(x, y) give y where either is NaN
larger = _define(lambda ll, x, y: ll.select(ll.fcmp_ordered(">", x, y), x, y), _NUMBA_VECTOR, _PAIRS)
smaller = _define(lambda ll, x, y: ll.select(ll.fcmp_ordered("<", x, y), x, y), _NUMBA_VECTOR, _PAIRS)
# only_above(x, y): x where it exceeds y, and NaN elsewhere
only_above = _define(lambda ll, x, y: ll.select(ll.fcmp_ordered(">", x, y), x, _VECTOR(np.nan)), _NUMBA_VECTOR, _PAIRS)
root = _define(lambda ll, x: _call(ll, f"llvm.sqrt.v{WIDTH}f64", x), _NUMBA_VECTOR, [(_NUMBA_VECTOR,), (_FLOAT,)])
# add_square(total, x): total + x²
add_square = _define(lambda ll, total, x: _call(ll, f"llvm.fmuladd.v{WIDTH}f64", x, x, total), _NUMBA_VECTOR, _PAIRS)
# 32 small integers take one register. load_bytes(array, row) and `+` give them, and as_floats(x) makes a vector.
load_bytes = _define(
    lambda ll, rows, row: ll.load(ll.gep(rows, [row]), align=1), _NUMBA_BYTES, [(_BYTE_ROWS, _INTEGER)]
)
_define(lambda ll, x, y: ll.add(x, y), _NUMBA_BYTES, [(_NUMBA_BYTES, _NUMBA_BYTES)], operator.add)
as_floats = _define(lambda ll, x: ll.sitofp(x, _VECTOR), _NUMBA_VECTOR, [(_NUMBA_BYTES,)])
# bit_count(bits): how many are set; lowest_bit(bits): the lowest one
bit_count = _define(lambda ll, bits: ll.ctpop(bits), _INTEGER, [(_INTEGER,)])
lowest_bit = _define(lambda ll, bits: ll.cttz(bits, cgutils.true_bit), _INTEGER, [(_INTEGER,)])


def aligned_zeros(rows: int) -> Floats:
    """An array (rows, WIDTH) of zeros that starts on a cache line."""
    padded = np.zeros(rows * WIDTH + 8)
    return padded[-padded.ctypes.data % 64 // 8 :][: rows * WIDTH].reshape(rows, WIDTH)


def empty_blocks(points: int, columns: int) -> Floats:
    """Room for this many points. A *block* is WIDTH of them, column by column: block b is rows b·d to (b + 1)·d."""
    return aligned_zeros(int(np.ceil(points / WIDTH)) * columns)


def as_blocks(points: Floats) -> Floats:
    """Of a multiple of WIDTH points."""
    columns = points.shape[1]
    blocks = empty_blocks(len(points), columns)
    blocks.reshape(-1, columns, WIDTH)[:] = points.reshape(-1, WIDTH, columns).transpose(0, 2, 1)
    return blocks


@helper
def put(blocks: Floats, place: int, points: Floats, p: int) -> None:
    """Copy point p to entry `place % WIDTH` of block `place // WIDTH`."""
    columns = points.shape[1]
    for column in range(columns):
        blocks[place // WIDTH * columns + column, place % WIDTH] = points[p, column]


@helper
def low_bits(count: int) -> int:
    """The bits of the first `count` entries."""
    return (1 << min(max(count, 0), WIDTH)) - 1


@helper
def least_among(values: Floats, row: int, bits: int) -> int:
    """Which of the entries with these bits holds the least of `values[row]`."""
    best, least = lowest_bit(bits), np.inf
    while bits:
        entry = lowest_bit(bits)
        bits &= bits - 1
        best = entry if values[row, entry] < least else best
        least = min(least, values[row, entry])
    return int(best)


@helper
def distances(blocks: Floats, block: int, points: Floats, p: int) -> Vector:
    """Squared distances from point p to a block. Coordinate differences lose no digits far from the origin."""
    columns = points.shape[1]
    total = broadcast(0.0)
    for column in range(columns):
        # In this order the load folds into the subtraction, and the sums never leave their registers.
        total = add_square(total, points[p, column] - load(blocks, block * columns + column))
    return total


@helper
def distance(points: Floats, p: int, q: int) -> float:
    """The squared distance between two points, rounded exactly as in `distances`."""
    total = broadcast(0.0)
    for column in range(points.shape[1]):
        total = add_square(total, points[p, column] - points[q, column])
    return float(first_entry(total))
