"""Crystals with a vector potential, several components, or a mass that is not one number."""

from dataclasses import replace

import numpy as np
from scipy.stats import unitary_group

import bloch_nb as bn
from benchmarks.campaign.case import Case, along_axes, built_in, in_form, typed
from benchmarks.campaign.chance import (
    FAIR_CUTOFF,
    FAIR_MARGIN,
    fair_tol,
    oblique_cell,
    phase,
    pick,
    ripple,
    rotation,
    spread,
    whole,
)
from benchmarks.campaign.references import KINETIC
from benchmarks.campaign.references.dense import Dense
from benchmarks.campaign.references.fields import Bilayer, Series
from benchmarks.campaign.references.profiles import Profile
from benchmarks.campaign.references.transfer import Separable, Union
from benchmarks.campaign.references.zone import box, reciprocal
from benchmarks.campaign.scalar import caged_row, dot_case, row_of_wells, slabs

TIGHTEST = {1: 1e-6, 2: 2e-4, 3: 5e-3}  # the least tol for a smooth crystal


def gaussian_matrix(rng, c):
    """A complex matrix whose eigenvalues are of order 1."""
    return (rng.normal(size=(c, c)) + 1j * rng.normal(size=(c, c))) / np.sqrt(2 * c)


def hermitian(rng, c):
    M = gaussian_matrix(rng, c)
    return (M + M.conj().T) / 2


def series(rng, vectors, c, size, constant=0.0):
    """A field of c × c matrices from a few long waves, with values of about `size`."""
    d = len(vectors)
    m = box([{1: 4, 2: 1, 3: 1}[d]] * d)
    m = m[len(m) // 2 + 1 :]  # one of each pair ±m
    m = m[np.linalg.norm(m @ reciprocal(vectors), axis=1).argsort()[:4]]
    terms = {tuple(row.tolist()): size * gaussian_matrix(rng, c) / 8**0.5 for row in m}
    return Series(vectors, terms, constant)


def plain(field):
    """The same field, with 1 × 1 matrices as numbers."""

    def values(r):
        M = field(r)
        return M[..., 0, 0].real if M.shape[-1] == 1 else M

    return values


def stacked(parts):
    return lambda r: np.stack([part(r) for part in parts], axis=1)


def smooth_case(rng, note, V, A=None, mass=1.0, centre=0.0):
    """The crystal of smooth fields. A is one field for each direction, or constant matrices."""
    vectors, d = V.vectors, len(V.vectors)
    c = len(next(iter(V.terms.values())))
    form, field, given = pick(rng, "function", "fourier"), None, None
    if isinstance(A, np.ndarray):
        field, given = lambda r: np.broadcast_to(A, (len(r), *A.shape)), A.tolist()
    elif A:
        field, given = stacked(A), typed(plain(stacked(A)))

    def crystal():
        potential = typed(plain(V))
        if form == "fourier":
            terms = {m: C if c > 1 else C.item() for m, C in V.terms.items()}
            potential = bn.potentials.fourier(terms)
        given_mass = typed(mass) if callable(mass) else mass
        return bn.Crystal(vectors, potential, given_mass, vector_potential=given)

    return Case(
        f"{note}, {form}",
        crystal,
        lambda: Dense(vectors, V, field, mass, centre=centre),
        int(rng.integers(1, 9 if d < 3 else 5)),
        spread(rng, TIGHTEST[d], 2e-2),
    )


def smooth_potential(rng, d, c):
    size = spread(rng, *{1: (10, 300), 2: (5, 50), 3: (3, 8)}[d])
    return series(rng, oblique_cell(rng, d, 0.5), c, size)


def magnetic(rng, d):
    """A periodic vector potential, and half of the time a constant one on top."""
    V, size = smooth_potential(rng, d, 1), spread(rng, *{1: (1, 10), 2: (1.5, 6), 3: (0.5, 1.5)}[d])
    constant = pick(rng, 0, 1) * rng.normal(size=d) * spread(rng, 1, 20)
    A = [series(rng, V.vectors, 1, size, a) for a in constant]
    return smooth_case(rng, f"a periodic A of {size:.1f}", V, A, centre=constant)


def components(rng, d):
    """Two to four components that the potential mixes."""
    c = whole(rng, 2, {1: 4, 2: 4, 3: 2}[d])
    return smooth_case(rng, f"{c} components", smooth_potential(rng, d, c))


def spin_orbit(rng, d):
    """A vector potential of matrices that do not commute: constant, or periodic too."""
    c, size = whole(rng, 2, {1: 4, 2: 3, 3: 2}[d]), spread(rng, 0.5, {1: 15, 2: 4, 3: 1.5}[d])
    V, A = smooth_potential(rng, d, c), size * np.array([hermitian(rng, c) for _ in range(d)])
    if periodic := d < 3 and pick(rng, True, False):
        A = [series(rng, V.vectors, c, size / 2, part) for part in A]
    return smooth_case(rng, f"a {'periodic' if periodic else 'constant'} {c} × {c} A", V, A)


def hostile_row(rng, d):
    """A profile from one of the scalar kinds, its name, and the least number of bands to ask for."""
    sort = pick(rng, "steps", "wells", "a cage") if d == 1 else pick(rng, "steps", "wells")
    if sort == "steps":
        return slabs(rng, d), sort, 1
    if sort == "wells":
        count = whole(rng, 2, 8) if d == 1 else 1
        return row_of_wells(rng, count, {1: 0.03, 2: 0.05, 3: 0.12}[d], 1.5), sort, 1
    row, needed = caged_row(rng, whole(rng, 3, 6), spread(rng, 0.01, 0.02))
    return row, sort, needed


def hostile_axes(rng, d):
    """Such a profile with mild ones across it, a form to type them in, a note and a band count."""
    row, sort, needed = hostile_row(rng, d)
    axes = [row, *(ripple(rng, rng.uniform(0.6, 1), 4) for _ in range(d - 1))]
    form = "function" if d > 1 and row.slabs else pick(rng, "built-in", "function")
    return axes, form, f"{sort}, {form}", needed + whole(rng, 1, 5) - 1


def constant_a(rng, d):
    """A constant A of up to a hundred zones, which only shifts the bands of a hostile crystal."""
    axes, form, note, n_bands = hostile_axes(rng, d)
    vectors = np.diag([profile.period for profile in axes]) @ rotation(rng, d)
    A = rng.normal(size=d) * spread(rng, 1, 600)
    potential, _ = in_form(form, vectors, axes, None)
    return Case(
        f"|A| = {np.linalg.norm(A):.0f}, {note}",
        lambda: bn.Crystal(vectors, potential(), vector_potential=A.tolist()),
        lambda: Separable(vectors, axes, [1.0] * d, A),
        n_bands,
        fair_tol(rng, axes, n_bands),
    )


def mixed_frames(rng, d):
    """Separate crystals, each with a constant A of its own, in a frame that mixes them all."""
    c = whole(rng, 2, 4 if d == 1 else 2)
    axes, _, note, n_bands = hostile_axes(rng, d)
    periods = [profile.period for profile in axes]
    vectors = np.diag(periods) @ rotation(rng, d)
    # The other components are mild, and are lowered to lie among the first one's bands.
    ground = Separable(vectors, axes, [1.0] * d).levels(np.zeros((1, d)), 1, 0.1)[0].item()
    layers = [axes]
    for offset in ground + rng.uniform(-2, 10, c - 1):
        layers.append([replace(ripple(rng, L), constant=offset / d) for L in periods])
    shifts = rng.normal(size=(c, d)) * spread(rng, 0.5, {1: 60, 2: 10, 3: 2}[d])
    U = unitary_group.rvs(c, random_state=rng) if pick(rng, 0, 1, 1) else np.eye(c)
    diagonal = stacked([along_axes(vectors, layer) for layer in layers])

    def mixed(values):
        M = (U * values[..., None, :]) @ U.conj().T
        return (M + M.conj().swapaxes(-1, -2)) / 2

    def crystal():
        potential = typed(lambda r: mixed(diagonal(r)))
        return bn.Crystal(vectors, potential, vector_potential=mixed(shifts.T).tolist())

    parts = [Separable(vectors, x, [1.0] * d, A) for x, A in zip(layers, shifts, strict=True)]
    note = f"{c} components, {note.split(',')[0]}"
    return Case(
        note, crystal, lambda: Union(parts), n_bands + c, fair_tol(rng, axes, n_bands, 1e-3)
    )


def bilayer_crystal(layers: Bilayer):
    A = [np.diag(part).tolist() for part in layers.kappas.T]
    potential = typed(layers.potential)
    return bn.Crystal(layers.vectors, potential, layers.mass, "meV/nm", vector_potential=A)


def bilayer_reference(layers: Bilayer):
    mass = layers.mass / KINETIC["meV/nm"]
    return Dense(layers.vectors, layers.potential, layers.vector_potential, mass)


def bilayers(rng, d):
    """Twisted homobilayers, with numbers round those of MoTe₂ and WSe₂."""
    v, w = spread(rng, 5, 22), -spread(rng, 5, 25)
    material = rng.uniform(0.32, 0.36), rng.uniform(0.35, 0.7), v, rng.uniform(-180, 180), w
    layers = Bilayer(*material, spread(rng, 0.9, 5))
    return Case(
        f"twisted by {layers.theta:.2f}°",
        lambda: bilayer_crystal(layers),
        lambda: bilayer_reference(layers),
        int(rng.integers(1, 7)),
        spread(rng, 3e-4, 3e-2),
    )


def tensor_mass(rng, d):
    """Masses up to 12 times apart: in smooth crystals, and in hostile ones on oblique lattices."""
    if d == 2 and pick(rng, True, False):
        frame, masses = rotation(rng, d), spread(rng, 0.2, 2.4, d)
        V = smooth_potential(rng, d, 1)
        return smooth_case(rng, "a smooth crystal", V, mass=frame.T * masses @ frame)
    # Stretching a separable crystal along its axes, and then shearing it, changes only its mass.
    axes, form, note, n_bands = hostile_axes(rng, d)
    tol, stretch = fair_tol(rng, axes, n_bands) or 1e-3, spread(rng, 0.6, 1.7, d)
    axes = [profile.scaled(s, 1) for profile, s in zip(axes, stretch, strict=True)]
    directions = oblique_cell(rng, d, 0.5)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    vectors = np.diag([profile.period for profile in axes]) @ directions
    mass = np.linalg.inv(directions.T * stretch**2 @ directions)
    potential, _ = in_form(form, vectors, axes, None)
    return Case(
        note,
        lambda: bn.Crystal(vectors, potential(), (mass + mass.T) / 2),
        lambda: Separable(vectors, axes, list(stretch**-2)),
        n_bands,
        tol,
    )


def smooth_mass(rng, d):
    """A mass that varies smoothly, by a factor of up to about 10, and sometimes a field too."""
    V = smooth_potential(rng, d, 1)
    logarithm = plain(series(rng, V.vectors, 1, spread(rng, 0.1, {1: 0.7, 2: 0.3, 3: 0.12}[d])))
    A = pick(rng, None, [series(rng, V.vectors, 1, 2 / d) for _ in range(d)])
    note = "a smooth mass and A" if A else "a smooth mass"
    return smooth_case(rng, note, V, A, lambda r: np.exp(logarithm(r)))


def superlattice(rng):
    """One to three barriers with masses of their own, in meV and nm."""
    count, inner = whole(rng, 1, 3), spread(rng, 0.03, 0.15)
    widths = spread(rng, 1, 10, 2 * count)
    centres, period = (widths.cumsum() - widths / 2)[::2], widths.sum()
    heights, contrasts = spread(rng, 50, 800, count), spread(rng, 0.6, 2.5, count)
    V = Profile(period, slabs=tuple(zip(centres, heights, widths[::2], strict=True)))
    jumps = tuple(zip(centres, inner * (contrasts - 1), widths[::2], strict=True))
    mass = Profile(period, slabs=jumps, constant=inner)
    if pick(rng, True, False):  # graded too
        V = replace(V, waves=((1, 20 * phase(rng)),))
    n_bands, form = whole(rng, 1, 5), pick(rng, "built-in", "function")
    reference = Separable(np.array([[period]]), [V], [mass.scaled(1, 1 / KINETIC["meV/nm"])])

    # A kink in ψ leaves an error that falls only as 1 / cutoff.
    top = reference.levels(np.array([[0], [np.pi / period]]), n_bands, 1)[0].max() + 40
    left = 4 * top * (np.log(contrasts) ** 2).sum() / (np.pi * FAIR_CUTOFF[1])
    tol = max(spread(rng, 3e-3, 0.3), FAIR_MARGIN * left)

    def crystal():
        fields = (built_in([p]) if form == "built-in" else lambda x, p=p: p(x) for p in (V, mass))
        return bn.Crystal([[period]], *fields, "meV/nm")

    return Case(f"{count} barriers, {form}", crystal, lambda: reference, n_bands, tol)


def stepped_mass(rng, d):
    if d == 1:
        return superlattice(rng)
    return dot_case(rng, d, rng.uniform(1.15, 1.5), spread(rng, 1e-3, 3e-3))
