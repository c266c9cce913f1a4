"""Smooth periodic fields: functions of Cartesian points (n, d)."""

from dataclasses import dataclass

import numpy as np

from benchmarks.campaign.references.profiles import EXTENT
from benchmarks.campaign.references.zone import box, reciprocal


@dataclass(frozen=True)
class Series:
    """Σ C_m exp(iG_m·r) and its Hermitian conjugate, plus a constant. Each C is a c × c matrix."""

    vectors: np.ndarray
    terms: dict
    constant: np.ndarray | float = 0.0

    def __call__(self, r):
        G = np.array(list(self.terms)) @ reciprocal(self.vectors)
        half = np.tensordot(np.exp(1j * r @ G.T), np.array(list(self.terms.values())), 1)
        return half + half.conj().swapaxes(-1, -2) + self.constant


@dataclass(frozen=True)
class Gaussians:
    """Round Gaussians (reduced centre, height, width), with the tails from all cells."""

    vectors: np.ndarray
    wells: list

    def __call__(self, r):
        reduced, total = r @ np.linalg.inv(self.vectors), np.zeros(len(r))
        planes = np.linalg.norm(reciprocal(self.vectors), axis=1) / (2 * np.pi)
        for centre, height, width in self.wells:
            offset = ((reduced - centre + 0.5) % 1 - 0.5) @ self.vectors
            for R in box(np.rint(EXTENT * width * planes)) @ self.vectors:
                squared = ((offset + R) ** 2).sum(1) / width**2
                total += height * np.exp(-np.minimum(squared, 200) / 2)
        return total


@dataclass(frozen=True)
class Bilayer:
    """The holes of a twisted homobilayer (Wu et al., Phys. Rev. Lett. 122, 086402), with angles
    in degrees: the moiré potential has the strength `v` and phase `psi`, and `w` joins the layers."""

    a0: float
    mass: float
    v: float
    psi: float
    w: float
    theta: float

    @property
    def b(self):
        period = self.a0 / (2 * np.sin(np.radians(self.theta) / 2))
        return 4 * np.pi / (np.sqrt(3) * period) * np.array([[1, 0], [0.5, np.sqrt(3) / 2]])

    @property
    def vectors(self):
        return reciprocal(self.b)

    @property
    def kappas(self):
        """The two layers' band edges, as rows."""
        return np.array([[1, 1], [2, -1]]) @ self.b / 3

    def potential(self, r):
        b1, b2 = self.b
        phases, psi = r @ np.array([b1, b2 - b1, -b2]).T, np.radians(self.psi)
        upper, lower = (2 * self.v * np.cos(phases + sign * psi).sum(1) for sign in (1, -1))
        T = self.w * (1 + np.exp(1j * r @ b2) + np.exp(1j * r @ (b2 - b1)))
        return -np.array([[upper, T], [T.conj(), lower]]).transpose(2, 0, 1)

    def vector_potential(self, r):
        return np.broadcast_to([np.diag(part) for part in self.kappas.T], (len(r), 2, 2, 2))
