import numpy as np
import pytest
from cases import HEXAGONAL, dense_levels, random_k

import bloch_nb as bn
from bloch_nb.viz.explorer import Panels, with_error

RANGES = {"depth": (100, 200), "difference": (0, 40)}


@pytest.fixture(scope="module")
def family():
    return bn.solve_family(bn.honeycomb, RANGES)


@pytest.mark.parametrize(("depth", "difference"), [(113, 37), (171.5, 0), (200, 9), (139, 21)])
def test_values_that_training_never_saw(family, depth, difference):
    bands, k = family.bands(depth=depth, difference=difference), random_k(HEXAGONAL, 6)
    rows = [
        ((1 / 3, 1 / 3), -depth - difference / 2, 0.1),
        ((2 / 3, 2 / 3), -depth + difference / 2, 0.1),
    ]
    error = abs(bands.energies(k) - dense_levels(HEXAGONAL.vectors, rows, k, 62)).max()
    assert (
        family.converged
        and bands.converged
        and error < min(1e-2, bands.error / 0.9, family.error / 0.9)
    )


def test_a_member_saves_like_any_bands(family, tmp_path):
    (bands := family.bands(depth=120, difference=3)).save(tmp_path / "member")
    np.testing.assert_array_equal(
        bn.load(tmp_path / "member").energies([1, 2]), bands.energies([1, 2])
    )


def test_bad_input(family):
    for ask, message in [
        (lambda: family.bands(depth=99, difference=0), "outside the range"),
        (lambda: family.bands(depth=150), "difference"),
        (lambda: bn.solve_family(bn.honeycomb, {"height": (0, 1)}), "height"),
        (lambda: bn.solve_family(bn.honeycomb, {"depth": 150}), "two different ends"),
        (
            lambda: bn.solve_family(lambda a: bn.Crystal(np.eye(round(a))), {"a": (1, 2)}),
            "share their dimension",
        ),
        (lambda: bn.solve_family(lambda a: bn.potentials.cosine(a), {"a": (1, 2)}), "Crystal"),
        (lambda: bn.explore("graphite"), "honeycomb"),
    ]:
        with pytest.raises(ValueError, match=message):
            ask()


@pytest.mark.parametrize("name", ["honeycomb", "cosine", "chain"])
def test_every_slider_redraws(name):
    explorer = bn.explore(name)
    for slider in explorer.sliders.values():
        before = explorer.image.value
        slider.value = slider.max - slider.step
        assert explorer.image.value != before


def floor(lattice):
    "A family whose potential is constant, but for rounding, so that its lowest state is flat."

    def make(level):
        return bn.Crystal(lattice, bn.potentials.cosine(1e-12 * level))

    return bn.solve_family(make, {"level": (1, 2)}, n_bands=2)


def test_a_flat_density_and_potential_are_drawn_flat_in_one_dimension():
    panels = Panels(floor(bn.Lattice.line()))
    panels.update({"level": 1.3}, point=10, band=0)
    for art in (panels.state.art, panels.V.art):
        low, high = art.axes.get_ylim()
        heights = (art.get_offsets()[:, 1] - low) / (high - low)
        assert np.ptp(heights) < 0.01 and 0.4 < heights.mean() < 0.95


def test_a_flat_density_and_potential_are_drawn_flat_in_two_dimensions():
    panels = Panels(floor(bn.Lattice.square()))
    panels.update({"level": 1.3}, point=10, band=0)
    brightness = panels.state.art.get_array()[..., :3].max(-1)
    assert brightness.min() > 0.95 and np.ptp(panels.V.art.norm(panels.V.art.get_array())) < 0.01


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (-49.26183, 0.0051, "-49.262 ± 0.006"),
        (3.14159e-6, 2e-9, "(3.142 ± 0.002)e-6"),
        (0.0012344, 9.5e-7, "0.001234 ± 0.000001"),
        (123456.0, 70.0, "(1.2346 ± 0.0007)e5"),
        (9.9996, 0.003, "10.000 ± 0.003"),
        (-1e-15, 0.003, "0.000 ± 0.003"),
        (-1e-15, 3e-9, "(0 ± 3)e-9"),
        (2.71828, np.inf, "2.72, error unknown"),
    ],
)
def test_an_energy_has_the_digits_that_its_error_supports(value, error, text):
    assert with_error(value, error) == text


@pytest.mark.parametrize("ends", [(1e-9, 3e-9), (-2e7, 5e6), (1000, 1000.01), (0, 1), (100, 200)])
def test_each_step_of_a_slider_reads_differently(ends):
    explorer = bn.explore(lambda anything: bn.dimer_chain(), {"anything": ends}, n_bands=1)
    slider = explorer.sliders["anything"]
    texts = {format(value, slider.readout_format) for value in np.linspace(*ends, 101)}
    assert len(texts) == 101 and max(map(len, texts)) <= 10


def test_a_saved_explorer_holds_its_picture(family):
    explorer = bn.explore(family)
    forms = explorer._repr_mimebundle_()
    assert forms["image/png"].startswith(b"\x89PNG") and "depth" in forms["text/plain"]
    assert "application/vnd.jupyter.widget-view+json" in forms
