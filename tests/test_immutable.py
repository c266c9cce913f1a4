"""A crystal cannot change, and it can be pickled and copied whatever its potential was."""

import copy
import multiprocessing
import os
import pickle
import threading
import types
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import bloch_nb as bn
from bloch_nb import potentials as P

LINE, TAU = bn.Lattice.line(), 2 * np.pi
X, G = np.array([0, 0.1, 0.29, 0.31, 0.8]), TAU * np.arange(4.0)[:, None]
DEPTH = 10


def reads_a_global(x):
    return DEPTH * (x % 1 < 0.3)


def calls_a_helper(x):
    return sum(reads_a_global(x) for _ in range(2)) / 2


class ReadsAGlobal:
    def __call__(self, x):
        return DEPTH * np.cos(TAU * x)


@pytest.mark.parametrize("name", ["mass", "lattice", "potential", "units", "mean", "survey", "new"])
def test_a_crystal_has_nothing_to_set(name):
    for crystal in (bn.example("mathieu"), copy.deepcopy(bn.example("mathieu"))):
        with pytest.raises(AttributeError, match="cannot change.*Make a new one"):
            setattr(crystal, name, 2)
        with pytest.raises(AttributeError, match="cannot change"):
            delattr(crystal, name)


def test_a_lattice_cannot_be_written_to():
    vectors = np.eye(2)
    lattice = bn.Lattice(vectors)
    vectors *= 2
    bn.special_points(lattice)["X"] *= 2
    assert_array_equal(lattice.vectors, np.eye(2))
    assert_allclose(bn.special_points(lattice)["X"], [np.pi, 0])
    copies = [copy.deepcopy(lattice), pickle.loads(pickle.dumps(lattice))]
    for each in (lattice, lattice.reciprocal, lattice.reduced, bn.example("free").cell, *copies):
        with pytest.raises(ValueError, match="read-only"):
            each.vectors[0, 0] = 3
        with pytest.raises(ValueError, match="WRITEABLE"):
            each.vectors.flags.writeable = True


def test_a_function_does_not_follow_what_it_reads(monkeypatch):
    depth, array, tensor = 10, np.array([10.0]), torch.tensor(10.0, requires_grad=True)
    settings, sites = types.SimpleNamespace(depth=10), [[0.15]]
    functions = [
        lambda x: depth * (x % 1 < 0.3),
        lambda x: array[0] * (x % 1 < 0.3),
        lambda x: tensor * torch.as_tensor(x % 1 < 0.3),
        P.wrapped(lambda x: settings.depth * (abs(x) <= 0.15 + 1e-12), sites),
        calls_a_helper,
    ]
    crystals = [bn.Crystal(LINE, function) for function in functions]
    depth = array[0] = settings.depth = sites[0][0] = 99.5
    tensor.data += 5
    monkeypatch.setitem(globals(), "DEPTH", 99)
    for crystal in crystals:
        assert_array_equal(crystal.values(X), [10, 10, 10, 0, 0])
        assert_allclose(bn.Crystal(LINE, crystal.potential, mass=2).mean, 3)
    assert_allclose(bn.Crystal(bn.Lattice.line(2), crystals[0].potential).mean, 3)


def test_a_function_that_cannot_be_copied_still_agrees_with_the_solvers(monkeypatch):
    lock = threading.Lock()

    def locked(x):
        with lock:
            return DEPTH * np.cos(TAU * x)

    crystals = [bn.Crystal(LINE, function) for function in (locked, ReadsAGlobal())]
    crystals += [pickle.loads(pickle.dumps(crystal)) for crystal in crystals]
    monkeypatch.setitem(globals(), "DEPTH", 99)
    for crystal in crystals:
        assert_allclose(crystal.values(X), 10 * np.cos(TAU * X), atol=1e-9)


def test_what_a_crystal_hands_out_is_not_its_own():
    for potential in (P.pixels([1.0, 2.0]), P.cosine(1), P.kronig_penney(1, 0.5)):
        crystal = bn.Crystal(LINE, potential)
        before = crystal.values(X).copy()
        crystal.values(X)[:] = 7
        crystal.potential.coefficients(LINE, G).zero_()
        assert_array_equal(crystal.values(X), before)


@cache
def crystals():
    p = torch.tensor([10.0, 0.3], dtype=torch.float64, requires_grad=True)
    twice, layer = 2 * p, torch.nn.Linear(1, 1).double()
    potentials = [
        lambda x: np.where(x % 1 < 0.3, 10, 0),
        lambda x: twice[0] * torch.cos(TAU * x),
        lambda x: layer(torch.cos(TAU * x)[:, None]),
        P.over_sites(lambda x: -p[0] * torch.exp(-(x**2) / 0.02), [0.2]) + P.cosine(p[0]),
        P.gaussian_wells([(p[1], -twice[0], 0.1)]) * p[1] + P.kronig_penney(*p),
        P.pixels(twice) + P.sampled(p),
    ]
    return [bn.Crystal(LINE, potential) for potential in potentials]


def assert_same(a, b):
    assert_array_equal(a.values(X), b.values(X))
    assert_array_equal(a.fields.V.spectrum(G), b.fields.V.spectrum(G))
    assert a.fields.V.survey.tail(10) == b.fields.V.survey.tail(10)
    assert (a.mass, a.lattice) == (b.mass, b.lattice)


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_every_crystal_can_be_copied_and_keeps_its_own_gradients(clone):
    for crystal in crystals():
        assert_same(clone(crystal), crystal)
    assert all(c.potential.coefficients(LINE, G).requires_grad for c in crystals()[1:])


def test_every_crystal_crosses_a_process_pool():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        back = pool.submit(list, crystals()).result(timeout=300)
        there = list(pool.map(bn.Crystal.values, crystals(), [X] * len(back), timeout=300))
    for crystal, returned, values in zip(crystals(), back, there, strict=True):
        assert_same(returned, crystal)
        assert_allclose(values, crystal.values(X), atol=1e-12)


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="It counts the open files there.")
def test_sending_a_crystal_opens_no_file():
    sent, before = crystals(), len(os.listdir("/dev/fd"))
    ForkingPickler.dumps(sent)
    assert len(os.listdir("/dev/fd")) <= before
