"""A least-squares temporal-difference critic, quadratic in the inputs and the action.

With x the inputs and u the action, Q is a weighted sum of φ: the products of pairs from (x, u), and 1.
A linear actor's value of x' is then a weighted sum of ψ, the products of pairs from x'. Recursive least
squares keeps the regression of ψ(x') and of the reward on φ(x, u). That does not depend on the actor, so
one product with it backs up every transition ever seen, for the actor as it is now.

Costs are used throughout: they are rewards with the sign turned, which makes the matrices positive.
"""

import math

from robotrl.core.arrays import Floats
from robotrl.kernels import subkernel

PRIOR_VARIANCE = 1e4


def pairs(size: int) -> int:
    return size * (size + 1) // 2


@subkernel
def products(values: Floats, size: int, out: Floats) -> None:
    at = 0
    for row in range(size):
        for column in range(row + 1):
            out[at] = values[row] * values[column]
            at += 1


@subkernel
def regress(
    covariance: Floats,
    fit: Floats,
    features: Floats,
    targets: Floats,
    weight: float,
    memory: float,
    gain: Floats,
) -> None:
    """One step of weighted recursive least squares. `fit` has a row a target; `targets` become the errors."""
    size = len(features)
    for row in range(size):
        gain[row] = 0.0
    for row in range(size):
        for column in range(size):
            gain[column] += covariance[row, column] * features[row]
    spread, trace = 1 / weight, 0.0
    for row in range(size):
        spread += gain[row] * features[row]
        trace += covariance[row, row]
    for target in range(len(targets)):
        for row in range(size):
            targets[target] -= fit[target, row] * features[row]
        for row in range(size):
            fit[target, row] += targets[target] / spread * gain[row]
    # Forgetting stops where nothing new is seen, or the covariance would grow without bound.
    growth = 1 / memory if trace < size * PRIOR_VARIANCE else 1.0
    for row in range(size):
        gain[row] /= math.sqrt(spread)
    for row in range(size):
        for column in range(size):
            covariance[row, column] = (covariance[row, column] - gain[row] * gain[column]) * growth


@subkernel
def back_up(fit: Floats, value: Floats, discount: float, weights: Floats, q: Floats) -> None:
    """Q ← cost + discount × value of what follows, as weights of φ and as a symmetric matrix."""
    for row in range(len(weights)):
        weights[row] = fit[-1, row]
    for target in range(len(value)):
        for row in range(len(weights)):
            weights[row] += discount * value[target] * fit[target, row]
    at = 0
    for row in range(len(q)):
        for column in range(row + 1):
            q[row, column] = q[column, row] = weights[at] if row == column else weights[at] / 2
            at += 1


@subkernel
def _is_positive(matrix: Floats, scratch: Floats) -> bool:
    """By trying to factor it."""
    for row in range(len(matrix)):
        for column in range(row + 1):
            rest = matrix[row, column]
            for inner in range(column):
                rest -= scratch[row, inner] * scratch[column, inner]
            if column == row and not rest > 0:
                return False
            scratch[row, column] = math.sqrt(rest) if column == row else rest / scratch[column, column]
    return True


@subkernel
def make_positive(matrix: Floats, axes: Floats, sizes: Floats) -> None:
    """Drops a symmetric matrix's negative eigenvalues. Noise puts them there, and backups would chase them.

    Jacobi's method, since numba's own would need SciPy and allocate.
    """
    if _is_positive(matrix, axes):
        return
    size = len(matrix)
    for row in range(size):
        for column in range(size):
            axes[row, column] = row == column
    for _ in range(4):
        for one in range(size):
            for two in range(one):
                angle = math.atan2(2 * matrix[one, two], matrix[one, one] - matrix[two, two]) / 2
                angle -= math.pi / 2 * round(angle / (math.pi / 2))  # the smaller turn converges
                cos, sin = math.cos(angle), math.sin(angle)
                for each in range(size):
                    a, b = matrix[one, each], matrix[two, each]
                    matrix[one, each], matrix[two, each] = cos * a + sin * b, cos * b - sin * a
                    a, b = axes[one, each], axes[two, each]
                    axes[one, each], axes[two, each] = cos * a + sin * b, cos * b - sin * a
                for each in range(size):
                    a, b = matrix[each, one], matrix[each, two]
                    matrix[each, one], matrix[each, two] = cos * a + sin * b, cos * b - sin * a
    for each in range(size):
        sizes[each] = max(matrix[each, each], 0.0)
    for row in range(size):
        for column in range(size):
            matrix[row, column] = 0.0
            for each in range(size):
                matrix[row, column] += sizes[each] * axes[each, row] * axes[each, column]
