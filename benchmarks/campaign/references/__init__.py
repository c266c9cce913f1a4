"""True energies, from NumPy and SciPy alone. Nothing here imports bloch_nb.

A reference has lattice `vectors` (rows), and a method `levels(k, n, goal)`. That gives the lowest
n energies at Cartesian k, shape (n_k, n), and their *doubt*: the reference's own error, as shown
by refining it, which it tries to bring under `goal`. Here ħ = 1, so a mass in real units is first
divided by `KINETIC[units]`.
"""

from typing import Protocol

import numpy as np
from scipy.constants import e, hbar, m_e

# ħ² over the unit of mass, in each system's energy × length².
KINETIC = {
    "atomic": 1.0,
    "eV/angstrom": hbar**2 / m_e / e * 1e20,
    "meV/nm": hbar**2 / m_e / e * 1e3 * 1e18,
}


class Reference(Protocol):
    vectors: np.ndarray

    def levels(self, k: np.ndarray, n: int, goal: float) -> tuple[np.ndarray, float]: ...
