"""`exp`, `log` and `log1p` without branches or library calls, so that loops over them vectorise.

Each is within a few units in the last place, and treats infinities and NaN as NumPy does.
"""

import math
from typing import Any

from numba import types
from numba.extending import intrinsic

from rjmcmc.jit.decorators import inline_kernel

_LN2_HIGH = 0.6931471803691238  # ends in 21 zero bits, so its product with an exponent is exact
_LN2_LOW = 1.9082149292705877e-10
_LOG2_E = 1 / math.log(2)
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_ROUNDER_BITS = 0x4338000000000000
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_ONE_BITS = 0x3FF0000000000000
_SMALLEST_NORMAL = 2.0**-1022
_UNDERFLOW, _OVERFLOW = -707.0, 709.0  # past which `exp` gives 0 and infinity


@intrinsic
def _bits(_: Any, value: Any) -> Any:
    return types.int64(types.float64), _reinterpret


@intrinsic
def _from_bits(_: Any, value: Any) -> Any:
    return types.float64(types.int64), _reinterpret


def _reinterpret(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))


@inline_kernel
def exp(x: float) -> float:
    """Return e**x; results under 1e-307 become 0 and those over 8e307 infinite."""
    shifted = x * _LOG2_E + _ROUNDER
    power = shifted - _ROUNDER
    r = x - power * _LN2_HIGH - power * _LN2_LOW
    # Taylor's series on |r| < 0.35, in pairs of terms that the processor can work on at once.
    r2 = r * r
    r4 = r2 * r2
    low = (1 / 2 + r * (1 / 6)) + r2 * (1 / 24 + r * (1 / 120))
    middle = (1 / 720 + r * (1 / 5040)) + r2 * (1 / 40320 + r * (1 / 362880))
    high = (1 / 3628800 + r * (1 / 39916800)) + r2 * (1 / 479001600)
    series = 1.0 + (r + r2 * (low + r4 * (middle + r4 * high)))
    result = series * _from_bits((_bits(shifted) << 52) + _ONE_BITS)
    result = 0.0 if x < _UNDERFLOW else result
    return math.inf if x > _OVERFLOW else result


@inline_kernel
def log(x: float) -> float:
    """Return the natural logarithm."""
    tiny = x < _SMALLEST_NORMAL
    bits = _bits(x * 2.0**54 if tiny else x) + (_ONE_BITS - _ROOT_HALF_BITS)
    power = _from_bits(((bits >> 52) & 0x7FF) + _ROUNDER_BITS) - (_ROUNDER + (1077.0 if tiny else 1023.0))
    f = _from_bits((bits & 0xFFFFFFFFFFFFF) + _ROOT_HALF_BITS) - 1.0
    # log(1 + f) = 2 artanh(s), with |s| < 0.172.
    s = f / (2.0 + f)
    z = s * s
    z2 = z * z
    low = (2 / 3 + z * (2 / 5)) + z2 * (2 / 7 + z * (2 / 9))
    high = (2 / 11 + z * (2 / 13)) + z2 * ((2 / 15 + z * (2 / 17)) + z2 * (2 / 19))
    result = power * _LN2_HIGH + (f - s * (f - z * (low + z2 * z2 * high)) + power * _LN2_LOW)
    result = result if x < math.inf else x
    result = -math.inf if x == 0.0 else result
    return math.nan if x < 0.0 else result


@inline_kernel
def binary_parts(x: float) -> tuple[float, int]:
    """Return m in [1, 2) and e with x = m * 2**e, for a positive x that is neither subnormal nor infinite."""
    return _from_bits((_bits(x) & 0xFFFFFFFFFFFFF) | _ONE_BITS), (_bits(x) >> 52) - 1023


@inline_kernel
def log1p(x: float) -> float:
    """Return log(1 + x), accurately for small x."""
    total = 1.0 + x
    lost = (x - (total - 1.0)) / total
    return log(total) + (lost if abs(lost) < 1.0 else 0.0)
