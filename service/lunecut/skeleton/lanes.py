"""32 floats as one value inside a kernel, so that sums over columns stay in vector registers.

Lanes take `+`, `-` and `*` with each other or with a float. `<` and `<=` give an integer with one bit per lane.
A NaN fails every comparison, so it marks an empty lane. LLVM fits the vectors to whatever the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped, unused-ignore]
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import infer_global, make_concrete_template
from numba.extending import lower_builtin, models, register_model

from lunecut.skeleton.compiled import Floats

WIDTH = 32
Lanes: TypeAlias = Any


def empty_lanes(rows: int) -> Floats:
    """An array (rows, WIDTH) of zeros that starts on a cache line."""
    spare = np.zeros(rows * WIDTH + 8)
    return spare[-spare.ctypes.data % 64 // 8 :][: rows * WIDTH].reshape(rows, WIDTH)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES, _FLOAT, _INTEGER = _LanesType("Lanes"), types.float64, types.int64
_ROWS = types.Array(_FLOAT, 2, "C")
_PAIRS = [(_LANES, _LANES), (_LANES, _FLOAT), (_FLOAT, _LANES)]
_VECTOR, _INT32 = ir.VectorType(ir.DoubleType(), WIDTH), ir.IntType(32)
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _define(emit: Callable[..., Any], result: Any, cases: list[Any], name: Any = None) -> Any:
    """A function for kernels. `emit(builder, *arguments)` gets each float as lanes, and each array as a pointer."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = list(arguments)
        for place, kind in enumerate(signature.args):
            if kind == _FLOAT:
                first = builder.insert_element(_VECTOR(ir.Undefined), values[place], _INT32(0))
                values[place] = builder.shuffle_vector(first, first, ir.VectorType(_INT32, WIDTH)(None))
            elif kind == _ROWS:
                data = context.make_array(kind)(context, builder, values[place]).data
                values[place] = builder.bitcast(data, _VECTOR.as_pointer())
        value = emit(builder, *values)
        return context.get_dummy_value() if result == types.none else value

    name = name or emit
    template = make_concrete_template("Lanes", name, [result(*case) for case in cases])
    infer_global(name, types.Function(template))
    for case in cases:
        lower_builtin(name, *case)(lower)
    return name


def _call(builder: Any, name: str, *values: Any) -> Any:
    signature = ir.FunctionType(values[0].type, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _bits(builder: Any, relation: str, x: Any, y: Any) -> Any:
    return builder.zext(builder.bitcast(builder.fcmp_ordered(relation, x, y), ir.IntType(WIDTH)), ir.IntType(64))


_define(lambda ll, x, y: ll.fadd(x, y), _LANES, _PAIRS, operator.add)
_define(lambda ll, x, y: ll.fsub(x, y), _LANES, _PAIRS, operator.sub)
_define(lambda ll, x, y: ll.fmul(x, y), _LANES, _PAIRS, operator.mul)
_define(lambda ll, x, y: _bits(ll, "<", x, y), _INTEGER, _PAIRS, operator.lt)
_define(lambda ll, x, y: _bits(ll, "<=", x, y), _INTEGER, _PAIRS, operator.le)

# load(array, row) and store(array, row, lanes), on arrays (rows, WIDTH)
load = _define(lambda ll, rows, row: ll.load(ll.gep(rows, [row]), align=8), _LANES, [(_ROWS, _INTEGER)])
store = _define(
    lambda ll, rows, row, x: ll.store(x, ll.gep(rows, [row]), align=8), types.none, [(_ROWS, _INTEGER, _LANES)]
)
# spread(x): a float in every lane; lane_zero(x): back again
lane_zero = _define(lambda ll, x: ll.extract_element(x, _INT32(0)), _FLOAT, [(_LANES,)])
spread = _define(lambda ll, x: x, _LANES, [(_FLOAT,)])
# larger(x, y) and smaller(x, y) give y where either is NaN
larger = _define(lambda ll, x, y: ll.select(ll.fcmp_ordered(">", x, y), x, y), _LANES, _PAIRS)
smaller = _define(lambda ll, x, y: ll.select(ll.fcmp_ordered("<", x, y), x, y), _LANES, _PAIRS)
# only_above(x, y): x where it exceeds y, and NaN elsewhere
only_above = _define(lambda ll, x, y: ll.select(ll.fcmp_ordered(">", x, y), x, _VECTOR(np.nan)), _LANES, _PAIRS)
root = _define(lambda ll, x: _call(ll, f"llvm.sqrt.v{WIDTH}f64", x), _LANES, [(_LANES,), (_FLOAT,)])
# add_square(total, x): total + x²
add_square = _define(lambda ll, total, x: _call(ll, f"llvm.fmuladd.v{WIDTH}f64", x, x, total), _LANES, _PAIRS)
# lane_count(bits): how many are set; first_lane(bits): the lowest one
lane_count = _define(lambda ll, bits: ll.ctpop(bits), _INTEGER, [(_INTEGER,)])
first_lane = _define(lambda ll, bits: ll.cttz(bits, cgutils.true_bit), _INTEGER, [(_INTEGER,)])
