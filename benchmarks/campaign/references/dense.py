"""H = ½ (p + k − A) · m⁻¹ (p + k − A) + V as a dense matrix of plane waves."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.special import j1

from benchmarks.campaign.references.zone import box, fold, reciprocal

GROWTH = 1.22  # of the cutoff, from one trial to the next
SAFETY = 2  # times the change in that step bounds what is left, if it falls as 1/G³ or faster
PROBES = 3  # the k at which a cutoff is tried, before it is tried at all of them
NEAR_ENOUGH = 2  # times the goal, since another round would cost more than all before it
MOST_ROWS = 2500
TAIL = 4  # cutoffs, out to which the waves of a disc are added by perturbation theory
SPARE = 6  # levels above those wanted, which that perturbation may mix in


@dataclass(frozen=True)
class Dense:
    """Fields are smooth functions of points (n, d). With c components, `potential` gives
    (n, c, c) and `vector_potential` (n, d, c, c); with one, the last two axes may be left out."""

    vectors: np.ndarray
    potential: Callable
    vector_potential: Callable | None = None
    mass: float | np.ndarray | Callable = 1.0
    discs: tuple = ()  # (reduced centre, height, radius), in 2-D, with a plain mass and no A
    grating: float = 0.0  # the largest |G| in `potential` beside those discs
    centre: np.ndarray | float = 0.0  # A's constant part, if it is large

    def levels(self, k, n, goal):
        k = fold(self.vectors, k - self.centre) + self.centre
        d, volume = len(self.vectors), abs(np.linalg.det(self.vectors))
        cutoff = np.pi * ((4 * n + 10 * d) / volume) ** (1 / d)
        coarse = Waves(self, cutoff)
        before = coarse.levels(k[:PROBES], n)
        while True:
            cutoff *= GROWTH
            fine = Waves(self, cutoff)
            if len(fine.G) == len(coarse.G):
                continue
            after = fine.levels(k[:PROBES], n)
            doubt = SAFETY * np.abs(after - before).max()
            if doubt < NEAR_ENOUGH * goal or len(fine.U) > MOST_ROWS:
                rest = fine.levels(k[PROBES:], n)
                change = np.abs(rest - coarse.levels(k[PROBES:], n)).max(initial=0)
                doubt = max(doubt, SAFETY * change)
                if doubt < NEAR_ENOUGH * goal or len(fine.U) > MOST_ROWS:
                    return np.concatenate([after, rest]), doubt
            coarse, before = fine, after


def indices_within(vectors, cutoff):
    """The whole numbers m (n, d) of the G inside `cutoff`."""
    m = box(cutoff * np.linalg.norm(vectors, axis=1) / (2 * np.pi))
    return m[np.linalg.norm(m @ reciprocal(vectors), axis=1) < cutoff]


class Waves:
    """The matrices of one problem, between the waves inside one cutoff."""

    def __init__(self, problem, cutoff):
        a, b, d = problem.vectors, reciprocal(problem.vectors), len(problem.vectors)
        self.m = indices_within(a, cutoff)
        outer = max(TAIL * cutoff, problem.grating + cutoff) if problem.discs else cutoff
        every = indices_within(a, outer)
        self.shape = 2 * (every.max(0) + self.m.max(0)) + 9  # holds every difference of two G
        r = (np.indices(self.shape).reshape(d, -1).T / self.shape) @ a

        V = problem.potential(r)
        c = 1 if V.ndim == 1 else V.shape[-1]
        V = V.reshape(-1, c, c)
        if callable(problem.mass):  # the inverse mass is a scalar function times a tensor
            scalar, self.tensor = 1 / problem.mass(r)[:, None, None], np.eye(d)
        else:
            tensor = problem.mass if np.ndim(problem.mass) else problem.mass * np.eye(d)
            scalar, self.tensor = np.ones((len(r), 1, 1)), np.linalg.inv(tensor)
        self.W, self.B = self.matrix(self.spectrum(scalar * np.eye(c)), self.m), []
        if problem.vector_potential:
            A = problem.vector_potential(r).reshape(-1, d, c, c).swapaxes(0, 1)
            B = scalar * np.tensordot(self.tensor, A, 1)
            V = V + (A @ B).sum(0) / 2
            self.B = [self.matrix(self.spectrum(part), self.m) for part in B]

        spectrum = self.spectrum(V)
        if problem.discs:
            spectrum[..., 0, 0] += self.disc_spectrum(problem)
        self.G, self.U = np.repeat(self.m @ b, c, axis=0), self.matrix(spectrum, self.m)
        far = every[np.linalg.norm(every @ b, axis=1) >= cutoff]
        self.far, self.coupling = far @ b, self.matrix(spectrum, far)

    def spectrum(self, field):
        """The Fourier coefficients of a field of matrices on the grid."""
        field = field.reshape(*self.shape, *field.shape[1:])
        return np.fft.fftn(field, axes=range(len(self.shape)), norm="forward")

    def disc_spectrum(self, problem):
        m = np.stack(
            np.meshgrid(*(np.fft.fftfreq(n, 1 / n) for n in self.shape), indexing="ij"), -1
        )
        g = np.linalg.norm(m @ reciprocal(problem.vectors), axis=-1) + 1e-30
        total = sum(
            height * 2 * np.pi * radius * j1(g * radius) / g * np.exp(-2j * np.pi * m @ centre)
            for centre, height, radius in problem.discs
        )
        return total / abs(np.linalg.det(problem.vectors))

    def matrix(self, spectrum, rows):
        """A field's matrix from our waves to the waves `rows`."""
        steps = tuple(i[:, None] - j for i, j in zip(rows.T, self.m.T, strict=True))
        c = spectrum.shape[-1]
        return spectrum[steps].swapaxes(1, 2).reshape(len(rows) * c, len(self.m) * c)

    def levels(self, k, n):
        return np.array([self.levels_at(q, n) for q in k]).reshape(-1, n)

    def levels_at(self, k, n):
        K = self.G + k
        H = self.U + (K @ self.tensor @ K.T) * self.W / 2
        for along, B in zip(K.T, self.B, strict=False):
            H -= (along[:, None] + along) * B / 2
        if not len(self.far):
            return eigh(H, eigvals_only=True, subset_by_index=(0, n - 1), check_finite=False)
        # A step couples to waves far beyond the cutoff, and second order is enough for those.
        E, states = eigh(H, subset_by_index=(0, n + SPARE - 1), check_finite=False)
        kinetic = self.tensor[0, 0] * ((self.far + k) ** 2).sum(1) / 2
        leak = self.coupling @ states
        shift = leak.conj().T @ (leak / (kinetic[:, None] + self.U[0, 0].real - E))
        return np.linalg.eigvalsh(np.diag(E) - (shift + shift.conj().T) / 2)[:n]
