"""Absurd sizes are refused at once, by name; large real ones are not."""

import json
import subprocess
import sys

import numpy as np
import pytest

import bloch_nb as bn
from bloch_nb import potentials as P
from bloch_nb.inputs import limits

ABSURD = {
    "L.rectangular(1, 1e6)": "MAX_ASPECT",
    "L(np.diag([1, 1, 1e-6]))": "MAX_ASPECT",
    "L.oblique(1, 1, 1e-5)": "MAX_ASPECT",
    "bn.Crystal(np.diag([1, 5000, 5000]))": "MAX_CUBES",
    "L.cubic(1e200)": "MAX_SCALE",
    "L.line(1e-200)": "MAX_SCALE",
    "bn.Crystal(square, mass=1e300)": "MAX_SCALE",
    "bn.Crystal(square, lambda x, y: 1e300 * np.cos(2 * np.pi * x))": "MAX_SCALE",
    "P.gaussian_wells([((0, 0), -1, 1e-200)])": "MAX_SCALE",
    "bn.Crystal(square, P.cosine(1e30))": "MAX_STRENGTH",
    "bn.Crystal(square, P.cosine(1) + P.fourier({(80, 0): 1e30}))": "MAX_STRENGTH",
    "bn.Crystal(square, P.muffin_tin(0.3, -1) * 1e300)": "MAX_STRENGTH",
    "bn.Crystal(square, lambda x, y: 1e20 * np.cos(2 * np.pi * x))": "MAX_STRENGTH",
    "bn.Crystal(L.square(1e10), P.pixels(np.eye(3)))": "MAX_STRENGTH",
    "bn.Crystal(L.line(), P.gaussian_wells([(0, -1, 1e4)]))": "MAX_REACH",
    "bn.Crystal(square, P.gaussian_wells([((0, 0), -1, 1e4)]))": "MAX_REACH",
    "bn.Crystal(L.cubic(), P.muffin_tin(1e4, -1))": "MAX_REACH",
    "P.gaussian_wells([((0, 0), -1, 0.1)] * 10**7)": "MAX_SITES",
    "P.muffin_tin(0.1, 1, np.broadcast_to(0.0, (10**8, 2)))": "MAX_SITES",
    "P.over_sites(np.hypot, np.broadcast_to(0.0, (10**8, 2)))": "MAX_SITES",
    "bn.Crystal(L.cubic(), np.broadcast_to(1.0, (1000,) * 3))": "MAX_TABLE",
    "P.sampled([[[0] * 1000] * 1000] * 1000)": "MAX_TABLE",
    "P.pixels(torch.zeros(1).expand(1000, 1000, 1000))": "MAX_TABLE",
    "P.fourier({(10**9, 0): 1})": "MAX_TABLE",
    "bn.k_path(square, n_points=10**9)": "MAX_PATH_POINTS",
    "square.ball(1e9)": "MAX_LATTICE_POINTS",
    "bn.Crystal(square).values(np.broadcast_to(0.0, (10**10, 2)))": "MAX_NUMBERS",
    "L.line().k_cartesian(range(10**10))": "MAX_NUMBERS",
    "bands.energies(np.broadcast_to(0.0, (10**10, 2)))": "MAX_NUMBERS",
    "bn.dos(bands, 1.0, mesh=10**4)": "MAX_MESH_POINTS",
    "bn.states_below(bands, 1.0, mesh=1e300)": "MAX_MESH_POINTS",
    "bn.berry_phase(bands, [[0, 0], [1e9, 0], [0, 1e9]], 0)": "MAX_LOOP_STEPS",
    "bn.plot_dos(bands, bins=10**9)": "MAX_BINS",
    "bn.plot_potential(bands.crystal, cells=10**6)": "MAX_DRAWN_CELLS",
    "bn.plot_wavefunction(bands, [0, 0], cells=51)": "MAX_DRAWN_CELLS",
    "bn.plot_band_map(bands, rings=501)": "MAX_RINGS",
    "bn.plot_band_surface(bands, rings=10**6)": "MAX_RINGS",
    "bn.plot_curvature(bands, rings=10**6)": "MAX_RINGS",
}
# A refusal that came too late would end this process, and not the machine.
CHILD = """
import json, resource, sys, time
import matplotlib.pyplot as plt, numpy as np, torch
import bloch_nb as bn

P, L, square = bn.potentials, bn.Lattice, bn.Lattice.square()
bn.Crystal(square, lambda x, y: 0 * x), bn.k_path(square)  # so that imports are not timed
plt.switch_backend("Agg")
bands = bn.plane_waves(bn.example("cosine"), 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 30,) * 2)
with open("/proc/self/statm") as file:
    held = int(file.read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + 2**30,) * 2)
results = {}
for code in json.load(sys.stdin):
    start, outcome = time.thread_time(), "accepted"
    try:
        eval(code)
    except Exception as error:
        outcome = repr(error)
    results[code] = outcome, time.thread_time() - start
print(json.dumps(results))
"""


@pytest.fixture(scope="module")
def outcomes():
    if sys.platform != "linux":
        pytest.skip("The cap on memory needs Linux.")
    command, given = [sys.executable, "-c", CHILD], json.dumps(list(ABSURD))
    done = subprocess.run(command, input=given, text=True, capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(("code", "limit"), ABSURD.items())
def test_an_absurd_size_is_refused_within_a_second(outcomes, code, limit):
    outcome, seconds = outcomes[code]
    assert outcome.startswith("ValueError") and limit in outcome
    assert limits.in_figures(getattr(limits, limit)) in outcome
    assert seconds < 1


# The system's own count of the memory in use, which sees torch's as well as NumPy's.
MILLION_K = """
import re, numpy as np
import bloch_nb as bn

def peak():
    with open("/proc/self/status") as file:
        return 1024 * int(re.search(r"VmHWM:\\s*(\\d+) kB", file.read())[1])

bands, k = bn.solve(bn.example("mathieu"), 2, tol=0.05), np.linspace(-9, 9, 10**6)
bands.energies(k[::100])  # so that libraries and their work space are loaded
with open("/proc/self/clear_refs", "w") as file:
    file.write("5")  # start this process's peak again from what it holds now
before = peak()
E = bands.energies(k)
print((peak() - before) / E.nbytes)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="The peak of memory is read from /proc.")
def test_a_million_k_need_little_more_memory_than_their_energies():
    done = subprocess.run([sys.executable, "-c", MILLION_K], text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert 0.5 < float(done.stdout) < 1.3


def test_large_real_crystals_are_accepted():
    rng = np.random.default_rng(0)
    wells = [(centre, -60, 0.15) for centre in rng.random((4 * 469, 2))]
    moire = bn.Crystal(bn.Lattice.hexagonal(469**0.5), P.gaussian_wells(wells))
    np.testing.assert_allclose(moire.mean, 4 * -60 * 2 * np.pi * 0.15**2 / 0.75**0.5)
    ribbon = bn.Crystal(bn.Lattice.rectangular(1, 2000), P.muffin_tin(0.3, -60))
    assert ribbon.values([[7.1, 2000], [0, 1]]).tolist() == [-60, 0]
    skewed = bn.Crystal([[1, 0], [10**6, 1]], P.gaussian_wells([((0, 0), -1e9, 2)]))
    np.testing.assert_allclose(skewed.values([0, 0]), -1e9 * 2 * np.pi * 4)
