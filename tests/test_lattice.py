import numpy as np
import pytest
from ase.build import bulk, graphene, molecule, mx2
from cases import HEXAGONAL, SQUARE
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import bloch_nb as bn
from bloch_nb.geometry.sampling import band_shifts, random_k
from bloch_nb.geometry.zone import point_group, to_wedge, zone_shape

L = bn.Lattice
LATTICES = {
    "line": L.line(2),
    "square": SQUARE,
    "wide": L.rectangular(2, 1),
    "tall": L.rectangular(1, 2),
    "hexagonal": HEXAGONAL,
    "centred": L.centred_rectangular(1, 1.4),
    "oblique": L.oblique(1, 1.3, 75),
    "cubic": L.cubic(),
    "fcc": L.fcc(),
    "bcc": L.bcc(),
}
every_lattice = pytest.mark.parametrize("lattice", LATTICES.values(), ids=LATTICES)


@every_lattice
def test_reciprocal_and_reduced_coordinates(lattice):
    assert_allclose(
        lattice.vectors @ lattice.reciprocal.vectors.T, 2 * np.pi * np.eye(lattice.dim), atol=1e-12
    )
    reduced = np.random.default_rng(0).random((5, lattice.dim))
    assert_allclose(lattice.k_reduced(lattice.k_cartesian(reduced)), reduced)


def test_the_reciprocal_of_fcc_is_bcc():
    assert_allclose(L.fcc(1).reciprocal.vectors, L.bcc(4 * np.pi).vectors)


def test_an_fcc_point_has_twelve_neighbours_and_its_zone_fourteen_faces():
    assert len(L.fcc(1).ball(2**-0.5)) == 1 + 12
    corners, faces = zone_shape(L.fcc())
    assert (len(corners), len(faces)) == (24, 14)


@pytest.mark.parametrize(
    ("name", "order"),
    [("square", 8), ("tall", 4), ("hexagonal", 12), ("centred", 4), ("oblique", 2), ("fcc", 48)],
)
def test_point_groups_have_their_known_orders(name, order):
    assert len(point_group(LATTICES[name])) == order


def test_random_wave_vectors_are_uniform_in_the_zone():
    k = random_k(SQUARE, 50_000, np.random.default_rng(0))
    assert_allclose((k**2).mean(), np.pi**2 / 3, rtol=0.01)


def test_nine_shifts_do_not_hold_nine_bands():
    assert len(band_shifts(SQUARE, reach=1, n_bands=9)) > 9


@every_lattice
def test_special_points_and_corners_lie_in_the_first_zone(lattice):
    k = np.array([*bn.special_points(lattice).values(), *zone_shape(lattice)[0]])
    shortest = np.linalg.norm(lattice.reciprocal.wrap(k), axis=1)
    assert_allclose(np.linalg.norm(k, axis=1), shortest, atol=1e-9)


@every_lattice
def test_equivalent_points_have_one_image_in_the_wedge(lattice):
    k = random_k(lattice, 20, np.random.default_rng(0))
    for R in point_group(lattice):
        assert_allclose(to_wedge(lattice, k @ R)[0], to_wedge(lattice, k)[0], atol=1e-9)


@every_lattice
def test_shifts_hold_six_bands(lattice):
    shifts, n = band_shifts(lattice, 0, 6), 6
    k = random_k(lattice, 3000, np.random.default_rng(9))
    kept, everything = (
        np.sort(np.linalg.norm(k[:, None] + G, axis=-1))[:, :n]
        for G in (shifts, lattice.reciprocal.ball(30))
    )
    assert_allclose(kept, everything)


@given(st.integers(0, 10**6), st.integers(1, 3))
def test_wrap_finds_the_nearest_point(seed, d):
    rng = np.random.default_rng(seed)
    lattice = L(np.eye(d) + 0.3 * rng.normal(size=(d, d)))
    r = rng.normal(size=(50, d))
    points = lattice.ball(2 * np.linalg.norm(r, axis=1).max())
    nearest = np.linalg.norm(r[:, None] - points, axis=-1).min(1)
    assert_allclose(np.linalg.norm(lattice.wrap(r), axis=1), nearest)


@pytest.mark.parametrize("name", ["square", "wide", "tall"])
def test_x_is_along_the_first_vector(name):
    lattice = LATTICES[name]
    assert_allclose(lattice.k_reduced(bn.special_points(lattice)["X"]), [0.5, 0], atol=1e-12)


@pytest.mark.parametrize(
    "typed",
    ["ΓXMΓ", "gxmg", "G-X-M-G", "G, X, M, G", "Gamma X M Gamma", "Γ→X→M→Γ", ["G", "X", "M", "G"],
     [(0, 0), (0.5, 0), (0.5, 0.5), (0, 0)], ["G", ("X", [0.5, 0]), "M", "G"]],
)  # fmt: skip
def test_paths_as_people_type_them(typed):
    assert_allclose(bn.k_path(SQUARE, typed).k, bn.k_path(SQUARE, "GXMG").k, atol=1e-12)


def test_a_jump_adds_no_distance():
    path = bn.k_path(SQUARE, "GX|MG", 50)
    assert len(path.k) == 50
    assert_allclose(path.distance[path.corners], np.pi * np.array([0, 1, 1, 1 + 2**0.5]))


@pytest.mark.parametrize("path", ["G", "GGX", "GQ", "", []])
def test_bad_paths(path):
    with pytest.raises(ValueError, match="leg|special point"):
        bn.k_path(SQUARE, path)


@pytest.mark.parametrize(
    "vectors", [[[1, 0], [2, 0]], [1, 2], np.eye(4), [[1, 0], [0]], [[np.nan]], "square", None]
)
def test_bad_vectors(vectors):
    with pytest.raises(ValueError, match="[Ll]attice"):
        L(vectors)


def test_lattices_from_ase():
    assert L.from_ase(mx2(vacuum=5)).dim == 2
    assert_allclose(L.from_ase(bulk("Si").cell).vectors, L.fcc(5.43).vectors)
    slab = graphene(vacuum=5)
    area = L.from_ase(slab).volume
    slab.rotate(40, "x", rotate_cell=True)
    assert_allclose(L.from_ase(slab).volume, area)


@pytest.mark.parametrize("make", [L.from_ase, L, lambda atoms: L(atoms.cell), lambda atoms: atoms])
def test_angstroms_are_never_read_as_bohr(make):
    with pytest.raises(ValueError, match="eV/angstrom"):
        bn.Crystal(make(bulk("Si")))
    assert bn.Crystal(make(bulk("Si")), units="eV/Å").dim == 3


@pytest.mark.parametrize("make", [L.from_ase, L])
@pytest.mark.parametrize("vacuum", [None, 5])
def test_a_molecule_is_no_lattice(make, vacuum):
    with pytest.raises(ValueError, match="periodic direction"):
        make(molecule("H2O", vacuum=vacuum))


def corners(lattice, typed):
    "The labels of a path's corners, and their reduced coordinates."
    path = bn.k_path(lattice, typed)
    return " ".join(path.labels), lattice.k_reduced(path.k[path.corners])


@pytest.mark.parametrize(
    "typed",
    ["K G -K", "K G −K", "K-G--K", "K, G, -K", "K -> G -> -K", "K - G - -K", ["K", "G", "-K"],
     "K G K'", "KΓK′", "K–Γ–K’", r"$K \to \Gamma \to K^\prime$", ["K", "Gamma", "k'"]],
)  # fmt: skip
def test_a_path_through_the_centre_ends_at_the_opposite_corner(typed):
    labels, (start, middle, end) = corners(HEXAGONAL, typed)
    assert labels in ("K Γ -K", "K Γ K′")
    assert_allclose([middle, end], [[0, 0], -start], atol=1e-12)
    assert_allclose(np.linalg.norm(HEXAGONAL.k_cartesian(end)), 4 * np.pi / 3)


def test_k_prime_beside_m_is_the_next_corner():
    _, (_, K, M, other, _) = corners(HEXAGONAL, "G K M K' G")
    assert_allclose((K + other) / 2, M, atol=1e-12)


Q = (0.1, 0.2, 0)


@pytest.mark.parametrize(
    "typed",
    [["GXM", ("Q", Q)], ["G-X", "M", ["Q", np.array(Q)]], ("G", "XM", ("Q", *Q)), ["GXM", (Q, "Q")],
     [("G", "X"), ("X", "M"), ("M", ("Q", Q))], {"Γ": (0, 0, 0), "X": (0, 0.5, 0), "M": (0.5, 0.5, 0), "Q": Q}],
)  # fmt: skip
def test_a_mixed_list_keeps_every_corner(typed):
    labels, reduced = corners(L.cubic(), typed)
    assert labels == "Γ X M Q"
    assert_allclose(reduced, [(0, 0, 0), (0, 0.5, 0), (0.5, 0.5, 0), Q], atol=1e-12)


@pytest.mark.parametrize(
    "typed",
    [[("Γ", (0, 0)), ("X", (0.5, 0)), "|", ("M", (0.5, 0.5)), ("Γ", (0, 0))], "G,X|M,G", "GX;MG",
     ["G", "X|M", (0, 0, 0)], [["G", "X"], ["M", "G"]], [[(0, 0), (0.5, 0)], [(0.5, 0.5), (0, 0)]]],
)  # fmt: skip
def test_jumps_as_people_type_them(typed):
    path, clean = bn.k_path(SQUARE, typed), bn.k_path(SQUARE, "GX|MG")
    assert_allclose(path.k, clean.k, atol=1e-12)
    assert_allclose(path.distance, clean.distance)


@pytest.mark.parametrize(
    "typed",
    ["G X/2 M", "G 0.5 X", "G 2X", "G X-", "GX-M", "G--X", "G X*", "G (X) M", "G M'", "G X''", "G|X|M",
     "GX,M", "GX|", {"G", "X"}, 3, b"GX", ["G", None], ["G", ("Q", [(0.1, 0), (0.2, 0)])],
     ["G", (0.1, 0.2, 0.3)], ["G", ("X", "M")], bn.k_path(L.cubic())],
)  # fmt: skip
def test_nothing_in_a_path_is_dropped(typed):
    with pytest.raises(ValueError, match="path|special point"):
        bn.k_path(SQUARE, typed)


@pytest.mark.parametrize("units", ["eV/angstrom", "atomic"])
@pytest.mark.parametrize(("atoms", "names"), [(bulk("Si"), "LGX,UK"), (mx2(vacuum=5), "GMKG")])
def test_an_ase_band_path(atoms, names, units):
    theirs, lattice = atoms.cell.bandpath(names, pbc=atoms.pbc), L.from_ase(atoms, units)
    labels, reduced = corners(lattice, theirs)
    names = names.replace(",", "")
    assert labels == " ".join(names).replace("G", "Γ")
    assert_allclose(reduced, [theirs.special_points[n][: lattice.dim] for n in names], atol=1e-12)
    with pytest.raises(ValueError, match="another cell"):
        bn.k_path(L(np.eye(lattice.dim)), theirs)


def test_an_ase_band_path_from_another_cell_of_the_same_lattice():
    theirs = bulk("Si").cell.bandpath("GXWL")
    path = bn.k_path(L([[1, 0, 0], [1, 1, 0], [0, 2, 1]] @ L.fcc(5.43).vectors), theirs)
    expected = [theirs.special_points[name] @ theirs.cell.reciprocal() for name in "GXWL"]
    assert_allclose(path.k[path.corners], 2 * np.pi * np.array(expected), atol=1e-12)


NEARLY_HEXAGONAL = L([[3.209, -0.003, 0.005], [-1.606, 2.776, -0.001], [-0.003, 0, 5.212]])


@pytest.mark.parametrize("tolerance", [5e-4, 1e-2])
def test_no_special_point_of_a_nearly_symmetric_cell_is_outside_the_zone(tolerance):
    rng = np.random.default_rng(0)
    noisy = [L(LATTICES[name].vectors + 5e-4 * rng.normal(size=(3, 3))) for name in ("fcc", "bcc")]
    for lattice in (NEARLY_HEXAGONAL, *noisy):
        k = np.array(list(bn.special_points(lattice, tolerance).values()))
        G = (np.indices((7, 7, 7)).reshape(3, -1).T - 3) @ lattice.reciprocal.vectors
        nearest = np.linalg.norm(k[:, None] - G, axis=-1).min(1)
        assert_allclose(np.linalg.norm(k, axis=1), nearest, atol=1e-9)


def test_a_wider_tolerance_finds_the_symmetry():
    assert set(bn.special_points(NEARLY_HEXAGONAL, tolerance=0.01)) == set("ΓMKALH")
    assert bn.k_path(NEARLY_HEXAGONAL, "GMKA", tolerance=0.01).labels == tuple("ΓMKA")
    with pytest.raises(ValueError, match="tolerance"):
        bn.k_path(SQUARE, tolerance=5)


def test_a_very_long_cell_keeps_its_special_points():
    assert_allclose(
        corners(L.rectangular(1, 5000), "GXSY")[1],
        [[0, 0], [0.5, 0], [0.5, 0.5], [0, 0.5]],
        atol=1e-9,
    )
