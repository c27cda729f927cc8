"""Derivatives of the Cholesky factor and of the solves with triangles.

A Hermitian input is taken to move as a Hermitian matrix: its gradient is Hermitian, and of a tangent only the
Hermitian part counts.
"""

from typing import Any

from .._frameworks.base import Array
from .products import shared_product
from .rule import Namespace, Rule


def _triangle(xp: Namespace, x: Array, upper: bool, strict: bool = False) -> Array:
    return xp.triu(x, int(strict)) if upper else xp.tril(x, -int(strict))


def _twice_hermitian(xp: Namespace, x: Array) -> Array:
    return x + xp.adjoint(x)


def _divide(xp: Namespace, lower: Array, x: Array, right: bool, adjoint: bool) -> Array:
    """L⁻¹ x, or with `right` x L⁻¹. With `adjoint`, Lᴴ takes the place of L."""
    return xp.call("solve_triangular", lower.mT if adjoint else lower, x, adjoint, right, False, adjoint)[0]


class Cholesky(Rule, of="cholesky"):
    """dL = L Φ(L⁻¹ dA L⁻ᴴ), where Φ takes the lower triangle and halves its diagonal. An upper factor is the
    transpose of the lower factor of Aᵀ."""

    def keep(self, a: Array, upper: bool, outputs: Any) -> Any:
        return outputs[:1]

    def _as_lower(self, x: Array) -> Array:
        return x.mT if self.inputs[1] else x

    def vjp(self, factor: Array, g: Array) -> Array:
        xp, lower = self.xp, self._as_lower(factor)
        if (ga := xp.fused("cholesky_vjp", (lower, self._as_lower(g)))) is not None:
            return self._as_lower(ga)
        half = self.product(xp.adjoint(lower), self._as_lower(g), alpha=0.5)
        # The Hermitian matrix with that lower triangle, in one pass over the batch if it is real.
        is_lower = xp.tril(xp.zeros(half.shape[-2:], half) == 0)
        core = xp.where(is_lower, half, xp.adjoint(half))
        core = _twice_hermitian(xp, core) / 2 if xp.is_complex(core) else core
        return self._as_lower(_divide(xp, lower, _divide(xp, lower, core, True, False), False, True))

    def jvp(self, factor: Array, da: Array) -> Array:
        xp, lower = self.xp, self._as_lower(factor)
        twice = _twice_hermitian(xp, self._as_lower(da))
        core = _divide(xp, lower, _divide(xp, lower, twice, False, False), True, True)
        return self._as_lower(self.product(lower, xp.tril(core) + xp.tril(core, -1), alpha=0.25))


class _Solve(Rule):
    variables = (0, 1)

    def keep(self, a: Array, *rest: Any) -> Any:
        return a, rest[-1][0]


class SolvePos(_Solve, of="solve_pos"):
    def vjp(self, a: Array, x: Array, g: Array) -> Any:
        xp = self.xp
        gb = xp.call("solve_pos", a, g, self.inputs[2])[0]
        if not self.needed[0]:
            return None, gb
        return _twice_hermitian(xp, shared_product(xp, gb, xp.adjoint(x), a.shape, -0.5)), gb

    def jvp(self, a: Array, x: Array, da: Array, db: Array) -> Array:
        residual = self.product(_twice_hermitian(self.xp, da), x, alpha=-0.5, add=db)
        return self.xp.call("solve_pos", a, residual, self.inputs[2])[0]


class CholeskySolve(_Solve, of="cholesky_solve"):
    """With A = L Lᴴ or Uᴴ U."""

    def vjp(self, factor: Array, x: Array, g: Array) -> Any:
        xp, upper = self.xp, self.inputs[2]
        gb = xp.call("cholesky_solve", factor, g, upper)[0]
        if not self.needed[0]:
            return None, gb
        ga = _twice_hermitian(xp, shared_product(xp, gb, xp.adjoint(x), factor.shape, -1.0))
        t = _triangle(xp, factor, upper)
        return _triangle(xp, self.product(t, ga) if upper else self.product(ga, t), upper), gb

    def jvp(self, factor: Array, x: Array, d_factor: Array, db: Array) -> Array:
        xp, upper = self.xp, self.inputs[2]
        t, dt = _triangle(xp, factor, upper), _triangle(xp, d_factor, upper)
        da = _twice_hermitian(
            xp, self.product(xp.adjoint(t), dt) if upper else self.product(dt, xp.adjoint(t))
        )
        return xp.call("cholesky_solve", factor, self.product(da, x, alpha=-1.0, add=db), upper)[0]


class SolveTriangular(_Solve, of="solve_triangular"):
    def _part_read(self, x: Array) -> Array:
        upper, _, unitriangular, conjugate = self.inputs[2:]
        return _triangle(self.xp, x.conj() if conjugate else x, upper, unitriangular)

    def vjp(self, a: Array, x: Array, g: Array) -> Any:
        xp, (upper, right, unitriangular, conjugate) = self.xp, self.inputs[2:]
        gb = xp.call("solve_triangular", a.mT, g, not upper, right, unitriangular, not conjugate)[0]
        if not self.needed[0]:
            return None, gb
        first, second = (xp.adjoint(x), gb) if right else (gb, xp.adjoint(x))
        return self._part_read(shared_product(xp, first, second, a.shape, -1.0)), gb

    def jvp(self, a: Array, x: Array, da: Array, db: Array) -> Array:
        dt, right = self._part_read(da), self.inputs[3]
        residual = self.product(*((x, dt) if right else (dt, x)), alpha=-1.0, add=db)
        return self.xp.call("solve_triangular", a, residual, *self.inputs[2:])[0]
