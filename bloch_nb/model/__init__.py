"""Potentials, the crystal and its Hamiltonian."""
