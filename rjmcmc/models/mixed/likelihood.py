"""The likelihood of a mixed model given all but its group effects b. See docs/methods/mixed.md.

Each row has a Gaussian site in its linear predictor. With the effects' prior, the sites give a Gaussian
N(m, inverse(A)) for b, with A = LL'. Where the sites are the rows' own likelihoods, b is integrated out.
Otherwise b = m + inverse(L') e, for standard normal noise e that the chain holds, and the likelihood is the
importance weight of b. Its mean over e is the marginal likelihood, so no approximation reaches the posterior.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import inner_kernel, kernel, view_kernel
from rjmcmc.jit.function_pointers import call
from rjmcmc.models.mixed.covariance import covariance_factor, precision_of
from rjmcmc.models.regression.likelihood import set_coefficients
from rjmcmc.numerics.block_arrow import Pattern, backward, factorise, forward
from rjmcmc.numerics.linear import add_scaled, clear, copy, dot


class Indices(NamedTuple):
    sizes: IntArray  # of a block and their number, as in Pattern; then the address of the family's rows or 0
    border_starts: IntArray
    border_columns: IntArray
    firsts: IntArray
    origins: IntArray
    lapack: IntArray
    links: IntArray  # with `mapped`, as `set_coefficients` takes them
    mapped: IntArray
    covariances: IntArray  # for each: its terms, its levels, and the places of its log sds and its logits
    prior_entries: IntArray  # in A, for each entry of each covariance's lower triangle, and each level
    prior_effects: IntArray  # the two effects of each of those
    shared: IntArray  # the coefficient of each parameter that all rows share
    columns: IntArray  # for each column of `design`: which linear predictor it adds to, and its coefficient
    effects: IntArray  # (term, row)
    noise: IntArray  # where each effect finds its e, counted back from the end of the scratch


class Values(NamedTuple):
    constants: FloatArray  # a tag for this model; log c at coefficients of 0; the rows; the residual squares
    base: FloatArray
    mapping: FloatArray
    log_c_slopes: FloatArray  # c multiplies every site's precision, and its log is linear in the coefficients
    centre: FloatArray  # the mean's coefficients, at which the residuals r were taken
    gram: FloatArray  # Z'WZ
    projected: FloatArray  # Z'Wr, then Z'W times each column of X
    root: FloatArray  # R in W^(1/2) X = QR, if b is integrated out; the rest are empty then
    y: FloatArray
    offsets: FloatArray  # (linear predictor, row)
    design: FloatArray  # (column, row)
    multipliers: FloatArray  # of the effects: (term, row)


class Buffers(NamedTuple):
    factored_at: FloatArray  # the tag, log c and the precisions of the last factorisation
    log_determinant: FloatArray  # of A there
    precisions: FloatArray  # the same keys, as they are now
    linked: FloatArray
    coefficients: FloatArray
    small: FloatArray
    factor: FloatArray
    effects: FloatArray
    spare: FloatArray
    shared: FloatArray
    linear: FloatArray
    slopes: FloatArray


TAG, LOG_C, ROWS, SQUARES = range(4)
MOST_SQUARES = 1e13  # of the residuals over sigma, past which what the effects explain of them is rounding
_KEYS = 2  # before the precisions
_VALUES, _BUFFERS = (
    len(Indices._fields) + 1,
    len(Indices._fields) + len(Values._fields) + 2,
)  # in the directory


def packed_arrays(indices: Indices, values: Values, precisions: int) -> tuple[FloatArray, IntArray, int]:
    """Return the floats, the ints behind a directory of all the arrays, and the size of the scratch."""
    count, size, shared = len(values.base), len(indices.noise), len(indices.shared)
    largest = int(np.reshape(indices.covariances, (-1, 4))[:, 0].max())
    keys = _KEYS + precisions
    buffers = [
        keys,
        1,
        keys,
        count,
        count,
        largest**2,
        len(values.gram),
        size,
        size,
        shared,
        values.offsets.size,
        values.offsets.size + shared,
    ]
    flat: list[list[Any]] = [[np.ravel(array) for array in record] for record in (indices, values)]
    ends = [np.cumsum([0, *sizes]) for sizes in (map(len, flat[0]), map(len, flat[1]), buffers)]
    ends[0] += sum(map(len, ends))
    return np.concatenate(flat[1]), np.concatenate([*ends, *flat[0]]).astype(np.int64), int(ends[2][-1])


@view_kernel
def _unpacked(floats: FloatArray, ints: IntArray, scratch: FloatArray) -> tuple[Indices, Values, Buffers]:
    i, v, b = ints, ints[_VALUES:], ints[_BUFFERS:]
    f, s = floats, scratch
    # fmt: off
    return (
        Indices(
            i[i[0] : i[1]], i[i[1] : i[2]], i[i[2] : i[3]], i[i[3] : i[4]], i[i[4] : i[5]], i[i[5] : i[6]],
            i[i[6] : i[7]], i[i[7] : i[8]], i[i[8] : i[9]], i[i[9] : i[10]], i[i[10] : i[11]],
            i[i[11] : i[12]], i[i[12] : i[13]], i[i[13] : i[14]], i[i[14] : i[15]],
        ),
        Values(
            f[v[0] : v[1]], f[v[1] : v[2]], f[v[2] : v[3]], f[v[3] : v[4]], f[v[4] : v[5]], f[v[5] : v[6]],
            f[v[6] : v[7]], f[v[7] : v[8]], f[v[8] : v[9]], f[v[9] : v[10]], f[v[10] : v[11]],
            f[v[11] : v[12]],
        ),
        Buffers(
            s[b[0] : b[1]], s[b[1] : b[2]], s[b[2] : b[3]], s[b[3] : b[4]], s[b[4] : b[5]], s[b[5] : b[6]],
            s[b[6] : b[7]], s[b[7] : b[8]], s[b[8] : b[9]], s[b[9] : b[10]], s[b[10] : b[11]],
            s[b[11] : b[12]],
        ),
    )
    # fmt: on


@view_kernel
def _pattern(at: Indices) -> Pattern:
    return Pattern(
        at.sizes[0], at.sizes[1], at.border_starts, at.border_columns, at.firsts, at.origins, at.lapack
    )


@inner_kernel
def _set_precisions(at: Indices, buffers: Buffers) -> float:
    """Overwrite the prior precision of each covariance, and return the log determinant of the whole."""
    log_determinant, filled = 0.0, _KEYS
    for c in range(0, len(at.covariances), 4):
        size, levels, sds, logits = (
            at.covariances[c],
            at.covariances[c + 1],
            at.covariances[c + 2],
            at.covariances[c + 3],
        )
        covariance_factor(
            buffers.coefficients[sds : sds + size], buffers.coefficients[logits:], buffers.small
        )
        log_determinant += levels * precision_of(buffers.small, size, buffers.precisions[filled:])
        filled += size * (size + 1) // 2
    return log_determinant


@inner_kernel
def _refactorise(at: Indices, values: Values, c: float, buffers: Buffers) -> None:
    """Overwrite the factor of A, unless only the mean's coefficients or the noise have changed."""
    is_current = True
    for j in range(len(buffers.precisions)):
        is_current &= buffers.factored_at[j] == buffers.precisions[j]
    if is_current:
        return
    for e in range(len(values.gram)):
        buffers.factor[e] = c * values.gram[e]
    entry, start = _KEYS, 0
    for place in range(0, len(at.covariances), 4):
        size, levels = at.covariances[place], at.covariances[place + 1]
        for _ in range(size * (size + 1) // 2):
            precision = buffers.precisions[entry]
            for e in at.prior_entries[start : start + levels]:
                buffers.factor[e] += precision
            entry, start = entry + 1, start + levels
    buffers.log_determinant[0] = factorise(_pattern(at), buffers.factor)
    copy(buffers.precisions, buffers.factored_at)


@kernel
def _condition(theta: FloatArray, floats: FloatArray, ints: IntArray, scratch: FloatArray) -> float:
    """Overwrite the coefficients, L and, in `effects`, L'm. Return log(det(P) / det(A)) / 2."""
    at, values, buffers = _unpacked(floats, ints, scratch)
    set_coefficients(
        theta, at.links, values.base, at.mapped, values.mapping, buffers.linked, buffers.coefficients
    )
    log_c = values.constants[LOG_C] + dot(values.log_c_slopes, buffers.coefficients)
    buffers.precisions[TAG], buffers.precisions[LOG_C] = values.constants[TAG], log_c
    log_determinant, c, size = _set_precisions(at, buffers), math.exp(log_c), len(buffers.effects)
    _refactorise(at, values, c, buffers)
    for j in range(size):
        buffers.effects[j] = c * values.projected[j]
    for j in range(len(values.centre)):
        change = values.centre[j] - buffers.coefficients[j]
        add_scaled(c * change, values.projected[(j + 1) * size :], buffers.effects)
    forward(_pattern(at), buffers.factor, buffers.effects)
    return 0.5 * (log_determinant - buffers.log_determinant[0])


@inner_kernel
def _integrated(values: Values, buffers: Buffers) -> float:
    """Return the normal log marginal likelihood, less the determinants and the constants."""
    squares, count = values.constants[SQUARES], len(values.centre)
    for j in range(count):
        buffers.linked[j] = buffers.coefficients[j] - values.centre[j]
    for start in range(0, len(values.root), max(count, 1)):
        squares += dot(values.root[start : start + count], buffers.linked) ** 2
    log_c = buffers.precisions[LOG_C]
    if math.exp(log_c) * squares > MOST_SQUARES:
        return -math.inf
    return 0.5 * (
        values.constants[ROWS] * log_c - math.exp(log_c) * squares + dot(buffers.effects, buffers.effects)
    )


@inner_kernel
def _log_prior_kernel(at: Indices, buffers: Buffers) -> float:
    """Return -b'Pb / 2 for the prior precision P, and overwrite `spare` with its gradient."""
    clear(buffers.spare)
    entry, start = _KEYS, 0
    for place in range(0, len(at.covariances), 4):
        size, levels = at.covariances[place], at.covariances[place + 1]
        for _ in range(size * (size + 1) // 2):
            precision = buffers.precisions[entry]
            for level in range(start, start + levels):
                first, second = at.prior_effects[2 * level], at.prior_effects[2 * level + 1]
                buffers.spare[first] -= precision * buffers.effects[second]
                if first != second:
                    buffers.spare[second] -= precision * buffers.effects[first]
            entry, start = entry + 1, start + levels
    return 0.5 * dot(buffers.spare, buffers.effects)


@inner_kernel
def _rows_given_effects(at: Indices, values: Values, wants_slopes: bool, buffers: Buffers) -> float:
    """Return the rows' log-likelihood, and if wanted add its gradient by the effects to `spare`."""
    n, linear = len(values.y), buffers.linear
    copy(values.offsets, linear)
    for j in range(len(at.columns) // 2):
        start, coefficient = at.columns[2 * j] * n, buffers.coefficients[at.columns[2 * j + 1]]
        if coefficient != 0:
            add_scaled(coefficient, values.design[j * n :], linear[start : start + n])
    for start in range(0, len(at.effects), n):
        effects, multipliers = at.effects[start : start + n], values.multipliers[start : start + n]
        for i in range(n):
            linear[i] += (
                multipliers[i] * buffers.effects[np.uint64(effects[i])]
            )  # unsigned: it needs no wrapping
    for s in range(len(at.shared)):
        buffers.shared[s] = buffers.coefficients[at.shared[s]]
    slopes = buffers.slopes[: len(buffers.slopes) if wants_slopes else 0]
    total = call(at.sizes[2], buffers.shared, slopes, values.y, at.sizes, linear)
    for start in range(0, len(at.effects) if wants_slopes else 0, n):
        effects, multipliers = at.effects[start : start + n], values.multipliers[start : start + n]
        for i in range(n):
            buffers.spare[np.uint64(effects[i])] += multipliers[i] * slopes[i]
    return total


@kernel
def mixed_likelihood(
    theta: FloatArray, gradient: FloatArray, floats: FloatArray, ints: IntArray, scratch: FloatArray
) -> float:
    """Return the log marginal likelihood, or else the log weight of the noise at the end of `scratch`.

    `gradient`, unless it is empty, is overwritten with the weight's gradient by that noise.
    """
    at, values, buffers = _unpacked(floats, ints, scratch)
    total = _condition(theta, floats, ints, scratch)
    if not math.isfinite(total):  # singular, which is no fault of the model's
        return -math.inf
    if not at.sizes[2]:
        return total + _integrated(values, buffers)
    for j in range(len(at.noise)):
        noise = scratch[-at.noise[j]]
        buffers.effects[j] += noise
        total += 0.5 * noise * noise
    backward(_pattern(at), buffers.factor, buffers.effects)
    total += _log_prior_kernel(at, buffers) + _rows_given_effects(at, values, len(gradient) > 0, buffers)
    if len(gradient):
        forward(_pattern(at), buffers.factor, buffers.spare)
        clear(gradient)
        for j in range(len(at.noise)):
            gradient[-at.noise[j]] = buffers.spare[j] + scratch[-at.noise[j]]
    return total


@kernel
def transport(
    thetas: FloatArray, floats: FloatArray, ints: IntArray, scratch: FloatArray, noise: FloatArray
) -> None:
    """Overwrite each row of `noise`, in the order of the effects, with the effects that it gives."""
    at, _, buffers = _unpacked(floats, ints, scratch)
    for s in range(len(noise)):
        _condition(thetas[s], floats, ints, scratch)
        add_scaled(1.0, buffers.effects, noise[s])
        backward(_pattern(at), buffers.factor, noise[s])
