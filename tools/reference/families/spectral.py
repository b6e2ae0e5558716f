"""Eigenvalues, singular values and what is built on them, with two orders of derivatives, from PyTorch."""

import math
from typing import Any

import numpy as np
import torch
from suite.cases import Close, Suite
from suite.dtypes import F32, F64, I32, DType
from suite.inputs import Input, Sizes, values
from suite.references import Reference, from_torch
from torch import Tensor, linalg
from torch.autograd import functional

NORMS: list[Any] = ["fro", 1, math.inf, 2, "nuc"]


def signs(rows: Tensor) -> Tensor:
    """Return the signs that make the largest element of each row positive."""
    if rows.numel() == 0:
        return rows.new_ones(*rows.shape[:-1], 1)
    return rows.gather(-1, rows.abs().argmax(-1, keepdim=True)).sign().detach()


def eigh(a: Tensor) -> list[Tensor]:
    found, vectors = linalg.eigh(a)
    return [found, vectors * signs(vectors.mT).mT]


def svd(a: Tensor) -> list[Tensor]:
    u, s, vt = linalg.svd(a, full_matrices=False)
    sign = signs(vt if a.shape[-2] >= a.shape[-1] else u.mT)
    return [u * sign.mT, s, vt * sign]


def least_squares(a: Tensor, b: Tensor) -> Any:
    return linalg.pinv(a) @ b


def symmetric(a: Tensor) -> Tensor:
    return (a + a.mT) / 2


def joined(parts: list[Tensor]) -> Tensor:
    return torch.cat([part.flatten() for part in parts])


def projector(a: Tensor) -> Any:
    """Project on the eigenvalues above 0. Newton's iteration for the sign is smooth where eigenvalues repeat."""
    sign = symmetric(a)
    for _ in range(12):
        sign = (sign + linalg.inv(sign)) / 2
    return (sign + torch.eye(len(a))) / 2


def polar(a: Tensor) -> Tensor:
    for _ in range(12):
        a = (a + linalg.pinv(a).mT) / 2
    return a


def leading(a: Tensor) -> Tensor:
    u, s, vt = svd(a)
    return joined([u[:, 0], s[:1], vt[0]])


# A matrix of a least-squares problem has its two right sides beside it.
DIFFERENTIATED: dict[str, Reference] = {
    "Eigh": lambda a: joined(eigh(symmetric(a))),
    "EighValues": lambda a: linalg.eigvalsh(symmetric(a)),
    "Cubes": lambda a: (linalg.eigh(symmetric(a))[0] ** 3).sum(),
    "Projector": projector,
    "SVD": lambda a: joined(svd(a)),
    "SingularValues": linalg.svdvals,
    "Polar": polar,
    "Leading": leading,
    "PseudoInverse": linalg.pinv,
    "LeastSquares": lambda a: linalg.lstsq(a[..., :-2], a[..., -2:], driver="gelsd").solution,
    "Norms": lambda a: joined([linalg.matrix_norm(a, kind) for kind in NORMS]),
}


def check_derivatives(s: Suite, name: str, a: Input, order: int = 2, exponent: int = 0, ulps: float = 128) -> None:
    """Go scales the matrix by 2**exponent and the result back, which changes nothing."""
    f = DIFFERENTIATED[name]

    def loss(x: Tensor) -> Any:
        y = f(x).flatten()
        return (y * (torch.arange(len(y), dtype=y.dtype).cos() + y / 2)).sum()

    def gradient(x: Tensor) -> Any:
        return functional.vjp(loss, x, create_graph=True)[1]

    def derivatives(*_: Any) -> list[Tensor]:
        x = torch.tensor(a.array, dtype=torch.float64)
        direction = torch.arange(x.numel(), dtype=x.dtype).sin().reshape(x.shape)
        results = [gradient(x), functional.jvp(loss, x, direction)[1]]
        if order == 2:
            results += [functional.jvp(gradient, x, direction)[1], functional.vjp(gradient, x, direction)[1]]
        assert all(result.isfinite().all() for result in results), name
        return results

    size = max(float(x.detach().abs().max()) if x.numel() else 0 for x in derivatives())
    close = Close(ulps, 2.0 ** math.ceil(math.log2(max(size, 1))))
    args = values(a.array.dtype, 2.0**exponent), a.array.ravel().tolist(), list(a.array.shape), order
    s.check(name + "Derivatives", from_torch(derivatives), *args, close=close)


def orthogonal(s: Suite, rows: int, columns: int) -> Any:
    return np.linalg.qr(s.uniform(F64, (rows, columns)).array)[0]


def rounded(dt: DType, a: Any) -> Input:
    """Round to 16 bits, so that the input does not depend on the LAPACK that made it."""
    return values(dt, np.round(a * 2.0**16) / 2.0**16)


def spaced(s: Suite, dt: DType, sizes: Sizes) -> Input:
    """Return matrices whose singular values lie well apart, so that their vectors are well conditioned."""
    *batch, m, n = sizes
    k = min(m, n)
    each = [orthogonal(s, m, k) * np.linspace(1, 3, k) @ orthogonal(s, n, k).T for _ in range(math.prod(batch))]
    return rounded(dt, np.reshape(each, sizes))


def spaced_symmetric(s: Suite, dt: DType, n: int) -> Input:
    q = orthogonal(s, n, n)
    return rounded(dt, q * np.linspace(-2, 3, n) @ q.T)


def of_rank(s: Suite, dt: DType, m: int, n: int, rank: int) -> Input:
    return values(dt, s.whole(F64, (m, rank), -2, 2).array @ s.whole(F64, (rank, n), -2, 2).array / 4)


def repeated(dt: DType, diagonal: list[float]) -> Input:
    """Return a dense symmetric matrix of four rows with exactly these eigenvalues."""
    q = np.eye(4) - 0.5
    return values(dt, q * diagonal @ q)


def hilbert(dt: DType, m: int, n: int) -> Input:
    return values(dt, 1 / (np.arange(m)[:, None] + np.arange(n) + 1))


def check_values(s: Suite, dt: DType) -> None:
    for n in (1, 3, 19):
        s.check("Eigh", from_torch(eigh), spaced_symmetric(s, dt, n), close=Close(32, max(n / 4, 1)))
    for sizes in ((2, 3, 3), (5, 2), (2, 5), (18, 17), (3, 40)):
        s.check("SVD", from_torch(svd), spaced(s, dt, sizes), close=Close(32, max(min(sizes) / 2, 1)))
    extreme = 2.0 ** (110 if dt == F32 else 1000)
    hard = [hilbert(dt, 20, 20), repeated(dt, [1, 1, 1, -2]), of_rank(s, dt, 6, 6, 2)]
    hard += [values(dt, s.whole(F64, (40, 40)).array)]
    hard += [values(dt, s.uniform(F64, (n, n)).array * factor) for n, factor in ((5, 1 / extreme), (18, extreme))]
    for a in hard:
        close = Close(16, float(np.abs(a.array).max()) * math.sqrt(len(a.array)))
        s.check("EighValues", from_torch(linalg.eigvalsh), a, close=close)
        s.check("SingularValues", from_torch(linalg.svdvals), a, close=close)
    for left, right in (((7, 3), (7,)), ((2, 1, 3, 6), (3, 3, 2)), ((40, 18), (2, 40, 1))):
        a, b = spaced(s, dt, left), s.uniform(dt, right)
        s.check("LeastSquares", from_torch(least_squares), a, b, close=Close(32, 4))
    for m, n in ((6, 4), (18, 20)):
        a = of_rank(s, dt, m, n, 2)
        s.check("LeastSquares", from_torch(least_squares), a, s.uniform(dt, (m, 2)), close=Close(32, 4))
        s.check("PseudoInverse", from_torch(lambda a, _: linalg.pinv(a)), a, None, close=Close(32, 1))
    cut = from_torch(lambda a, o: linalg.pinv(a, rtol=o["Cutoff"]))
    s.check("PseudoInverse", cut, hilbert(dt, 7, 9), {"Cutoff": 0.01}, close=Close(64, 64))
    for kind in range(len(NORMS)):
        factor = extreme ** (kind % 3 - 1)
        a = values(dt, s.uniform(F64, (2, 3, 5)).array * factor)
        norm = from_torch(lambda a, kind, factor=factor: linalg.matrix_norm(a / factor, NORMS[kind]) * factor)
        s.check("MatrixNorm", norm, a, kind, close=Close(16))


def check_edges(s: Suite) -> None:
    for sizes in ((0, 0), (2, 0, 0), (0, 3, 3)):
        s.check("Eigh", from_torch(eigh), s.uniform(F32, sizes))
    for sizes in ((0, 3), (2, 3, 0), (0, 3, 2)):
        a = s.uniform(F32, sizes)
        s.check("SVD", from_torch(svd), a)
        s.check("PseudoInverse", from_torch(lambda a, _: linalg.pinv(a)), a, None)
        s.check("LeastSquares", from_torch(least_squares), a, Input(s.uniform(F32, (*sizes[:-1], 2)).array))
        s.check("MatrixNorm", from_torch(lambda a, kind: linalg.matrix_norm(a, NORMS[kind])), a, 4)
    s.check(
        "PseudoInverse", from_torch(lambda a, _: linalg.pinv(a)), values(F32, np.zeros((2, 3))), None, close=Close(1)
    )
    upper_ignored = values(F32, np.array([[2, np.nan], [1, 2]]))
    s.check("EighValues", from_torch(linalg.eigvalsh), upper_ignored, close=Close(4))
    for op in ("Eigh", "EighValues"):
        s.fails(op, "ErrShape", s.uniform(F32, (2, 3)))
    for op in ("Eigh", "SVD", "SingularValues"):
        s.fails(op, "ErrShape", s.uniform(F32, (3,)))
        s.fails(op, "ErrDType", s.whole(I32, (2, 2)))
    s.fails("LeastSquares", "ErrShape", s.uniform(F32, (3, 2)), s.uniform(F32, (2,)))
    s.fails("PseudoInverse", "ErrValue", s.uniform(F32, (3, 2)), {"Cutoff": -1})
    s.fails("MatrixNorm", "ErrValue", s.uniform(F32, (3, 2)), len(NORMS))


def check_gradients(s: Suite) -> None:
    check_derivatives(s, "Eigh", spaced_symmetric(s, F32, 4), exponent=-80)
    check_derivatives(s, "Eigh", spaced_symmetric(s, F64, 17), exponent=700)
    check_derivatives(s, "EighValues", spaced_symmetric(s, F32, 5))
    check_derivatives(s, "SVD", spaced(s, F32, (2, 3, 3)), exponent=80)
    check_derivatives(s, "SVD", spaced(s, F64, (6, 3)), exponent=-700)
    check_derivatives(s, "SVD", spaced(s, F32, (2, 5)))
    check_derivatives(s, "SVD", hilbert(F64, 5, 4), ulps=2**17)  # its condition number is 9,000
    check_derivatives(s, "SingularValues", spaced(s, F64, (3, 4)))
    check_derivatives(s, "Norms", spaced(s, F64, (4, 3)))
    check_derivatives(s, "PseudoInverse", spaced(s, F32, (2, 4, 3)), exponent=-80)
    check_derivatives(s, "PseudoInverse", of_rank(s, F64, 4, 6, 2))
    check_derivatives(s, "LeastSquares", spaced(s, F32, (7, 5)), exponent=80)
    check_derivatives(s, "LeastSquares", spaced(s, F64, (3, 7)))
    deficient = np.hstack([of_rank(s, F64, 5, 4, 2).array, s.uniform(F64, (5, 2), -1, 1).array])
    check_derivatives(s, "LeastSquares", values(F64, deficient))
    check_derivatives(s, "Leading", of_rank(s, F64, 4, 4, 3))
    check_derivatives(s, "SVD", s.uniform(F32, (0, 3)), order=1)

    # Repeated and zero values.
    check_derivatives(s, "Cubes", values(F32, np.eye(3)), order=1)
    check_derivatives(s, "Projector", repeated(F32, [-1, -1, 2, 2]), order=1)
    check_derivatives(s, "Polar", values(F64, repeated(F64, [2, 2, -2, 1]).array[::-1]), order=1)
    check_derivatives(s, "Polar", values(F32, np.eye(4, 3)), order=1)
    check_derivatives(s, "PseudoInverse", repeated(F32, [2, 2, 0, 0]))


def build(s: Suite) -> None:
    for dt in (F32, F64):
        check_values(s, dt)
    check_edges(s)
    check_gradients(s)
