import sys
from typing import NamedTuple

import numpy as np

from rjmcmc.jit.decorators import allocating_kernel, kernel


class Inner(NamedTuple):
    a: np.ndarray
    b: np.ndarray
    c: np.ndarray
    d: np.ndarray


class Outer(NamedTuple):
    is_on: bool
    inner: Inner
    scale: float


@kernel
def total(inner):
    a, _, c, _ = inner
    return a[0] + inner.b[0] + c[0] + inner[-1][0]


@allocating_kernel
def use(outer):
    inner = outer.inner
    chosen = inner if outer.is_on else Inner(inner.a, inner.a, inner.a, inner.a)
    inner.d[1] = outer.scale * total(inner) + total(chosen)
    return inner.d[1:]


def test_a_record_passed_by_address_acts_as_its_tuple_and_keeps_no_array_alive():
    inner = Inner(*(np.array([value, 0.0]) for value in (1, 10, 100, 1000)))
    references = [sys.getrefcount(array) for array in inner]
    assert [use(Outer(is_on, inner, 2.0))[0] for is_on in (True, False)] == [3333, 2226]
    assert inner.d[1] == 2226
    assert [sys.getrefcount(array) for array in inner] == references
    (signature,) = [result.fndesc.argtypes for result in use.entry.overloads.values()]
    assert type(signature[0]).__name__ == "Record"
