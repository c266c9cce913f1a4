import math

import numpy as np
import pytest
import torch
from cases import HEXAGONAL, SQUARE, grid, random_k, solved
from numpy.testing import assert_allclose

import bloch_nb as bn
from bloch_nb import potentials as P

TAU = 2 * np.pi
X, Y = np.meshgrid(*[np.arange(12) / 12] * 2, indexing="ij")
COSINES = {
    "numpy": lambda x, y: 10 * (np.cos(TAU * x) + np.cos(TAU * y)),
    "torch": lambda x, y: 10 * (torch.cos(TAU * x) + torch.cos(TAU * y)),
    "methods": lambda x, y: 10 * ((TAU * x).cos() + (TAU * y).cos()),
    "math": lambda x, y: 10 * (math.cos(TAU * x) + math.cos(TAU * y)),
    "exponentials": lambda x, y: sum(5 * np.exp(s * 1j * TAU * t) for s in (1, -1) for t in (x, y)),
    "array": 10 * (np.cos(TAU * X) + np.cos(TAU * Y)),
    "lists": P.sampled((10 * (np.cos(TAU * X) + np.cos(TAU * Y))).tolist()),
    "fourier": P.fourier({(1, 0): 5, (-1, 0): 5, (0, -1): 5}),
    "sum": 2 * P.cosine([5, 0]) + (1 - P.cosine([0, -20]) / 2) - 1,
}


@pytest.mark.parametrize("potential", COSINES.values(), ids=COSINES)
def test_every_way_to_write_a_potential_agrees(potential):
    crystal, k = bn.Crystal(SQUARE, potential), random_k(SQUARE, 5)
    assert_allclose(bn.plane_waves(crystal).energies(k), solved("cosine").energies(k), atol=1e-3)
    assert_allclose(crystal.values(k), bn.example("cosine").values(k), atol=1e-9)


@pytest.mark.parametrize("lattice", [bn.Lattice.line(), HEXAGONAL, bn.Lattice.fcc(1.5)])
@pytest.mark.parametrize(("shape", "atol"), [("gaussian", 1e-8), ("muffin", 0.02)])
def test_coefficients_match_values(lattice, shape, atol):
    centre = [0.3, 0.1, 0.7][: lattice.dim]
    V = (
        P.gaussian_wells([(centre, 3, 0.2)])
        if shape == "gaussian"
        else P.muffin_tin(0.3, 3, [centre])
    )
    r, G = grid(lattice, [2000, 100, 30][lattice.dim - 1]), lattice.reciprocal.ball(9)
    numerical = np.exp(-1j * G @ r.T) @ bn.Crystal(lattice, V).values(r) / len(r)
    assert_allclose(V.coefficients(lattice, G), numerical, atol=atol)


@pytest.mark.parametrize(
    ("name", "mean"),
    [("muffin", -60 * np.pi * 0.3**2), ("honeycomb", 2 * TAU * 0.1**2 * -150 / (3**0.5 / 2))],
)
def test_the_mean_of_a_shape_is_exact(name, mean):
    assert_allclose(bn.example(name).mean, mean)


def test_the_energy_unit_falls_as_the_square_of_the_cell():
    assert_allclose(bn.Crystal(bn.Lattice.square(2)).energy_unit, 0.25)


def test_an_array_runs_along_the_lattice_vectors_even_in_a_skewed_cell():
    lattice = bn.Lattice([[1, 0], [2.5, 0.8]])
    values = np.random.default_rng(0).normal(size=(6, 6))
    assert_allclose(
        bn.Crystal(lattice, values).values(grid(lattice, 6)), values.ravel(), atol=1e-12
    )


def test_a_stripe_written_as_a_function_gives_kronig_penney():
    crystal = bn.Crystal(SQUARE, lambda x, y: np.where(x % 1 < 0.5, 10, 0))
    bands = bn.solve(crystal, 1)
    assert_allclose(
        bands.energies([[0, 0], [np.pi, 0]])[:, 0], [4.005350539, 6.509034235], atol=1e-3
    )


def test_the_error_covers_the_sampling_of_a_curved_step():
    disc = bn.Crystal(SQUARE, P.wrapped(lambda x, y: np.where(np.hypot(x, y) < 0.3, -60, 0)))
    bands, k = bn.solve(disc, 4, tol=1e-2), random_k(SQUARE, 4)
    exact = solved("muffin", bn.plane_waves, 4, 1e-3).energies(k)
    assert bands.converged and abs(bands.energies(k) - exact).max() < bands.error
    with pytest.warns(bn.ConvergenceWarning, match="not known well enough"):
        bn.plane_waves(disc, 1, tol=1e-5, max_waves=2000)


def test_a_sum_over_a_few_images_counts_as_periodic():
    def V(x, y):
        offsets = [(i, j) for i in range(-2, 3) for j in range(-2, 3)]
        return sum(-50 * np.exp(-((x - i) ** 2 + (y - j) ** 2) / 0.02) for i, j in offsets)

    exact = bn.Crystal(SQUARE, P.gaussian_wells([((0, 0), -50, 0.1)]))
    assert_allclose(bn.Crystal(SQUARE, V).values([[7.1, -9.0]]), exact.values([[0.1, 0]]))


def test_a_crystal_does_not_follow_later_changes_to_its_inputs():
    depth, values = torch.tensor(10.0), np.cos(TAU * X)
    crystals = [bn.Crystal(SQUARE, P.cosine(depth)), bn.Crystal(SQUARE, values)]
    depth += 5
    values *= 3
    assert_allclose([c.values([0, 0])[0] for c in crystals], [20, 1])


@pytest.mark.parametrize(("units", "kinetic"), [("eV/angstrom", 7.619964), ("meV/nm", 76.19964)])
def test_units(units, kinetic):
    crystal = bn.Crystal(bn.Lattice.square(5), mass=0.5, units=units)
    assert_allclose(bn.solve(crystal, 1).energies([0.2, 0])[0], kinetic * 0.04, rtol=1e-5)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bn.Crystal(SQUARE, lambda x: x), r"\(x, y\)"),
        (lambda: bn.Crystal(SQUARE, lambda x, y: None), "must return numbers"),
        (lambda: bn.Crystal(SQUARE, "cosine"), "bn.potentials"),
        (lambda: bn.Crystal(SQUARE, np.arange(5.0)), "1-dimensional"),
        (lambda: bn.Crystal(SQUARE, P.kronig_penney(1, 0.5)), "coordinate"),
        (lambda: bn.Crystal(SQUARE, P.cosine([1, 2, 3])), "amplitude"),
        (lambda: bn.Crystal(SQUARE, mass=0), "mass must be positive"),
        (lambda: bn.Crystal(SQUARE, units="SI"), "meV/nm"),
        (lambda: P.gaussian_wells([((0, 0), -1, 0)]), "width must be positive"),
        (lambda: P.gaussian_wells([((0, 0), -1)]), "centre, height, width"),
        (lambda: P.muffin_tin(-60, 0.3), "radius must be positive"),
        (lambda: P.fourier({(1, 0): 1, (-1, 0): 2}), "conj"),
        (lambda: P.fourier({(0.5, 0): 1}), "whole-number"),
        (lambda: P.sampled([[1, np.nan], [0, 2]]), r"\(0, 1\)"),
        (lambda: P.sampled([1, 2, 3], endpoint=True), "differ"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(ValueError, match=message):
        make()
