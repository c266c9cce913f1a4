"""Problems whose energies are known: the tests hold the references and the solvers to them."""

from dataclasses import replace

import numpy as np

import bloch_nb as bn
from benchmarks.campaign.case import Case, built_in, typed
from benchmarks.campaign.general import bilayer_crystal, bilayer_reference
from benchmarks.campaign.references import KINETIC
from benchmarks.campaign.references.dense import Dense
from benchmarks.campaign.references.dots import Dots
from benchmarks.campaign.references.fields import Bilayer
from benchmarks.campaign.references.profiles import Profile
from benchmarks.campaign.references.transfer import Separable

SQUARE = np.eye(2)
PAULI_X, PAULI_Y = np.array([[0, 1], [1, 0]]), np.array([[0, -1j], [1j, 0]])
# Twisted MoTe₂ by Wu et al., Phys. Rev. Lett. 122, 086402, and Wang et al., 132, 036501.
WU, WANG = Bilayer(0.3472, 0.62, 8, -89.6, -8.5, 1.2), Bilayer(0.352, 0.6, 20.8, 107.7, -23.8, 3.89)
GAAS, ALGAAS = 0.067, 0.092  # the masses in a well and in a barrier


def magnetic_V(r):
    x, y = 2 * np.pi * r.T
    return 10 * (np.cos(x) + np.cos(y)) + 4 * np.sin(x + y)


def magnetic_A(r):
    x, y = 2 * np.pi * r.T
    return np.column_stack([3 * np.sin(y), 2 * np.cos(x)])


def magnetic_lattice(tol=1e-3):
    return Case(
        "the magnetic lattice",
        lambda: bn.Crystal(SQUARE, typed(magnetic_V), vector_potential=typed(magnetic_A)),
        lambda: Dense(SQUARE, magnetic_V, magnetic_A),
        4,
        tol,
    )


def rashba(alpha, tol=1e-3):
    A = alpha * np.array([PAULI_Y, -PAULI_X])
    return Case(
        "Rashba's gas",
        lambda: bn.Crystal(SQUARE, vector_potential=A.tolist()),
        lambda: Dense(SQUARE, lambda r: np.zeros((len(r), 2, 2)), lambda r: np.array([A] * len(r))),
        4,
        tol,
    )


def mote2(layers=WU, tol=1e-3, n_bands=4, **changes):
    layers = replace(layers, **changes)
    makers = lambda: bilayer_crystal(layers), lambda: bilayer_reference(layers)
    return Case("twisted MoTe₂", *makers, n_bands, tol)


def superlattice(tol=0.01, barrier_mass=ALGAAS):
    """Wells of 5 nm, between barriers of 2.5 nm and 250 meV."""
    V = Profile(7.5, slabs=((0, 250, 2.5),))
    mass = Profile(7.5, slabs=((0, barrier_mass - GAAS, 2.5),), constant=GAAS)
    return Case(
        "the superlattice",
        lambda: bn.Crystal([[7.5]], built_in([V]), built_in([mass]), "meV/nm"),
        lambda: Separable(np.array([[7.5]]), [V], [mass.scaled(1, 1 / KINETIC["meV/nm"])]),
        2,
        tol,
    )


def two_mass_dot(tol=0.1):
    """A disc of radius 5 nm in a barrier of 300 meV, isolated by a cell of 30 nm."""

    def crystal():
        V = bn.potentials.muffin_tin(5, -300) + 300
        mass = bn.potentials.muffin_tin(5, GAAS - ALGAAS) + ALGAAS
        return bn.Crystal(30 * SQUARE, V, mass, "meV/nm")

    masses = np.array([GAAS, ALGAAS]) / KINETIC["meV/nm"]
    return Case("the two-mass dot", crystal, lambda: Dots(30 * SQUARE, 5, 300, *masses), 1, tol)


def smooth_mass(tol=1e-3):
    def V(r):
        return 10 * np.cos(2 * np.pi * r[:, 0])

    def mass(r):
        x, y = 2 * np.pi * r.T
        return 1 + 0.4 * np.cos(x) * np.sin(y)

    return Case(
        "a smooth mass",
        lambda: bn.Crystal(SQUARE, typed(V), typed(mass)),
        lambda: Dense(SQUARE, V, mass=mass),
        4,
        tol,
    )


def line(profile):
    return Separable(np.array([[profile.period]]), [profile], [1.0])


def chain(sites, n_bands=1, tol=0.01):
    """Sites 1 apart, each a list of Gaussians (height, width). "O" is an open well, "D" a decoy,
    and "C" the cage: it is shallower than a decoy, but holds the ground state."""
    shapes = {
        "O": [(-150, 0.1)],
        "D": [(2000, 0.04), (-4400, 0.009)],
        "C": [(2000, 0.04), (-3970, 0.012)],
    }
    wells = tuple((x, *well) for x, site in enumerate(sites) for well in shapes[site])
    V = Profile(float(len(sites)), wells)
    makers = lambda: bn.Crystal([[V.period]], built_in([V])), lambda: line(V)
    return Case(f"the chain {sites}", *makers, n_bands, tol)


def passing_wells(fixed=(-100, 0.05), moving=(-100, 0.03), ends=(0.1, 0.9), n_bands=2):
    """A family of two Gaussians (height, width), one at the origin and one at p."""

    def V(p):
        return Profile(1.0, ((0, *fixed), (p, *moving)))

    makers = lambda p: bn.Crystal([[1.0]], built_in([V(p)])), lambda p: line(V(p))
    return Case("passing wells", *makers, n_bands, None, {"p": ends})
