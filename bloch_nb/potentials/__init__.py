"""Periodic potentials, to pass to `Crystal`. They can be added, and scaled by a number.

Heights are energies and widths are lengths, in the units of the crystal that takes them. Centres
are in reduced coordinates.
"""

from bloch_nb.model.arrays import pixels, sampled
from bloch_nb.model.functions import over_sites, wrapped
from bloch_nb.model.matrices import matrix
from bloch_nb.model.series import Matrix, Potential
from bloch_nb.model.shapes import (
    cosine,
    fourier,
    free,
    gaussian_wells,
    kronig_penney,
    muffin_tin,
)

__all__ = [
    "free", "cosine", "gaussian_wells", "muffin_tin", "kronig_penney", "fourier", "sampled",
    "pixels", "over_sites", "wrapped", "matrix", "Potential", "Matrix",
]  # fmt: skip
