"""A result cannot change, shows only its own members, and goes wherever Python objects go."""

import copy
import pickle
import subprocess
import sys
from dataclasses import FrozenInstanceError
from functools import cache

import numpy as np
import pytest
import torch
from cases import KINDS, SQUARE, briefly, each_kind, random_k
from numpy.testing import assert_array_equal

import bloch_nb as bn

LINE = bn.Lattice.line()
MEMBERS = {"crystal", "n_bands", "tol", "error", "converged", "kind", "history", "stopped"}
MEMBERS |= {"parameters", "energies", "wavefunctions", "hamiltonian", "save"}
copies = pytest.mark.parametrize(
    "copied", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))], ids=["deepcopy", "pickle"]
)


def ripple(height):
    return bn.Crystal(LINE, bn.potentials.cosine(height))


@cache
def family():
    return bn.solve_family(lambda height: ripple(height), {"height": (5, 10)}, 1)


@pytest.mark.parametrize("kind", KINDS)
def test_bands_show_only_their_own_members(kind):
    shown = {name for name in dir(each_kind(kind)) if not name.startswith("_")}
    assert MEMBERS < shown <= MEMBERS | {"size", "network", "n_waves", "model", "recipe"}
    assert all(hasattr(each_kind(kind), name) for name in shown)


@pytest.mark.parametrize("name", ["error", "tol", "n_bands", "crystal", "history", "anything"])
def test_a_result_cannot_be_set(name):
    for result in (each_kind("solve"), family()):
        with pytest.raises(FrozenInstanceError):
            setattr(result, name, 0)


def test_changing_what_a_result_hands_out_changes_nothing():
    bands = briefly(bn.example("mathieu"), epochs=2)
    E, losses = bands.energies(1.0), bands.history["total"].copy()
    bands.history["total"][:] = 0
    bands.history.clear()
    with torch.no_grad():
        for weights in bands.model.parameters():
            weights.zero_()
    assert_array_equal(bands.energies(1.0), E)
    assert_array_equal(bands.history["total"], losses)
    family().ranges["height"] = (0, 100)
    assert family().ranges == {"height": (5, 10)}


@copies
@pytest.mark.parametrize("kind", KINDS)
def test_a_copy_is_the_same(kind, copied):
    bands, k = each_kind(kind), random_k(SQUARE, 3)
    twin = copied(bands)
    assert repr(twin) == repr(bands)
    assert_array_equal(twin.energies(k), bands.energies(k))


@copies
def test_results_of_functions_and_of_gradients_are_copied(copied):
    height = torch.tensor(8.0, requires_grad=True)
    recipe = bn.Recipe(activation=bn.Split(lambda x: x.sin()))
    for bands in [
        bn.solve(bn.Crystal(LINE, lambda x: height * torch.cos(2 * torch.pi * x)), 2),
        bn.plane_waves(ripple(height), 2),
        briefly(ripple(3), recipe, epochs=1),
    ]:
        assert_array_equal(copied(bands).energies(0.7), bands.energies(0.7))
    twin = copied(family())
    assert_array_equal(*(f.quick_bands(height=6).energies(0.7) for f in (twin, family())))


POOL = """
import multiprocessing, resource
from concurrent.futures import ProcessPoolExecutor
import bloch_nb as bn

resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
bands = bn.solve(bn.Crystal(bn.Lattice.line(), lambda x: 5 * (x % 1 < 0.4)), 2, device="cpu")

def job(number):
    return bands

with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
    results = list(pool.map(job, range(130)))
assert len(results) == 130 and (results[-1].energies(1) == bands.energies(1)).all()
"""


def test_many_results_cross_a_process_pool_with_few_files_open():
    subprocess.run([sys.executable, "-c", POOL], check=True, timeout=120)


def test_a_sweeps_parameters_are_saved_beside_its_result(tmp_path):
    given = {"depth": np.float32(1.5), "n": 3, "name": "=γ′", "k": np.arange(2), "array": "header"}
    each_kind("waves").save(tmp_path / "file", given | {"t": torch.tensor(2.0, requires_grad=True)})
    expected = {"depth": 1.5, "n": 3, "name": "=γ′", "k": [0, 1], "array": "header", "t": 2.0}
    bn.load(tmp_path / "file").save(tmp_path / "again")
    assert bn.load(tmp_path / "again").parameters == expected
    for bad in ({"f": print}, {1: 2}, [1, 2], {"z": 1j}):
        with pytest.raises(ValueError, match="parameter"):
            each_kind("waves").save(tmp_path / "file", bad)
    assert bn.load(tmp_path / "file").parameters == expected


def test_a_family_is_saved_and_knows_its_function(tmp_path):
    family().save(path := tmp_path / "family")
    again = bn.load(path, make=ripple)
    assert repr(again) == repr(family()) and again.converged
    member = again.bands(height=7)
    assert member.parameters == {"height": 7.0}
    assert_array_equal(member.energies(0.7), family().bands(height=7).energies(0.7))
    for make, message in [
        (None, "make="),
        (lambda height: ripple(7.5 + 1.01 * (height - 7.5)), "other crystals"),
        (lambda depth: ripple(depth), "depth"),
    ]:
        with pytest.raises(ValueError, match=message):
            bn.load(path, make=make)


def test_a_family_does_not_follow_its_functions_variables():
    settings = {"factor": 1}
    made = bn.solve_family(
        lambda height: ripple(settings["factor"] * height), {"height": (5, 6)}, 1
    )
    before, settings["factor"] = made.quick_bands(height=6).energies(0), 100
    assert_array_equal(made.quick_bands(height=6).energies(0), before)
