import matplotlib.pyplot as plt
import numpy as np
import pytest
from cases import KINDS, each_kind, solved
from numpy.testing import assert_allclose

import bloch_nb as bn
from bloch_nb.cli import main

PLOTS = {
    "bands": bn.plot_bands,
    "error": lambda b, **o: bn.plot_error(b, b, **o),
    "dos": lambda b, **o: bn.plot_dos(b, **o),
    "potential": lambda b, **o: bn.plot_potential(b.crystal, **o),
    "wavefunction": lambda b, **o: bn.plot_wavefunction(
        b, [0.1] * b.crystal.dim, 1, "phase", True, 2, **o
    ),
    "history": bn.plot_history,
}


@pytest.mark.parametrize("name", ["mathieu", "honeycomb", "silicon"])
@pytest.mark.parametrize("plot", PLOTS.values(), ids=PLOTS)
def test_plots_draw_on_the_axes_they_are_given(name, plot):
    figure, ax = plt.subplots()
    assert plot(solved(name, bn.solve, 8, 0.01), ax=ax) is ax
    figure.canvas.draw()
    assert ax.has_data() and ax.get_ylabel() and plt.get_fignums() == [figure.number]


@pytest.mark.parametrize("name", ["mathieu", "honeycomb", "silicon"])
def test_zones_are_labelled(name):
    lattice = bn.example(name).lattice
    assert {text.get_text().strip() for text in bn.plot_zone(lattice).texts} == set(
        bn.k_path(lattice).labels
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_reference_is_a_line_and_errors_are_on_a_log_axis(kind):
    bands = each_kind(kind)
    reference = bn.plane_waves(bands.crystal, 6)
    ax = bn.plot_bands(bands, reference=reference)
    path = bn.k_path(bands.crystal.lattice)
    assert_allclose(ax.lines[0].get_ydata(), reference.energies(path)[:, 0])
    assert ax.lines[-1].get_linestyle() == "None" and ax.figure.axes[1].get_yscale() == "log"


def test_axes_carry_units_and_jumps_break_the_line():
    ax = bn.plot_bands(solved("silicon", bn.solve, 8, 0.01), "GXU,KG")
    assert ax.get_ylabel() == "energy (eV)" and np.isnan(ax.lines[0].get_ydata()).sum() == 1
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["Γ", "X", "U|K", "Γ"]


@pytest.mark.parametrize("plot", [bn.plot_band_map, bn.plot_band_surface, bn.plot_curvature])
def test_maps_are_for_two_dimensions(plot):
    assert plot(solved("smooth"), rings=5).collections
    with pytest.raises(ValueError, match="2-D"):
        plot(solved("mathieu"))


@pytest.mark.filterwarnings("ignore::bloch_nb.ConvergenceWarning")
@pytest.mark.parametrize(
    ("words", "status"),
    [(["solve", "Mathieu", "--bands", "3"], 0), (["train", "free", "--epochs", "3"], 1)],
)
def test_the_command_writes_its_figures_and_file(words, status, tmp_path, capsys):
    assert main([*words, "--out", str(tmp_path / "out")]) == status
    name = words[1].lower()
    assert {p.name for p in (tmp_path / "out").iterdir()} == {
        f"{name}{end}" for end in ("-bands.png", "-wavefunction.png", ".npz")
    }
    assert repr(bn.load(tmp_path / "out" / f"{name}.npz")) in capsys.readouterr().out


def test_the_command_explains_bad_input(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["solve", "diamond"])
    assert "Choose from free, cosine" in capsys.readouterr().err


def hatched(ax):
    return [(p.get_y(), p.get_y() + p.get_height()) for p in ax.patches if p.get_hatch()]


@pytest.mark.parametrize("n_bands", [2, 4])
def test_the_hatching_covers_the_uncounted_states_and_says_so(n_bands):
    bands = solved("cosine", bn.solve, n_bands)
    right = bn.plot_bands_and_dos(bands)[1]
    # One more band, from another solver, shows which energies hold states that were left out.
    E = solved("cosine", bn.plane_waves, n_bands + 1).energies(bn.k_path(bands.crystal.lattice))
    ((low, high),) = hatched(right)
    assert_allclose([low, high], [E[:, -1].min(), E[:, -2].max()], atol=0.01)
    assert high <= E[:, -1].max() + 0.01 and high < right.get_ylim()[1]
    assert "not counted" in right.get_legend().get_texts()[0].get_text()


@pytest.mark.parametrize(
    ("name", "n_bands", "path"),
    [
        ("honeycomb", 2, None),  # a wide gap follows
        ("honeycomb", 1, None),  # the next band only touches
        ("mathieu", 3, None),  # the next band starts within the margin
        ("sharp", 1, None),  # a flat band
        ("cosine", 2, [(0, 0.5), (0.25, 0.5)]),  # the path stays below the next band
    ],
)
def test_a_gap_or_a_margin_is_not_hatched(name, n_bands, path):
    right = bn.plot_bands_and_dos(solved(name, bn.solve, n_bands, 0.01), path)[1]
    assert not hatched(right) and right.get_legend() is None


def test_bands_and_dos_draw_on_the_axes_they_are_given():
    axes = tuple(plt.subplots(1, 2)[1])
    assert bn.plot_bands_and_dos(solved("mathieu"), axes=axes) == axes
    assert axes[0].get_ylim() == axes[1].get_ylim()


def test_the_area_under_the_density_counts_states():
    density, edges, _ = bn.plot_dos(solved("cosine", bn.solve, 1)).patches[0].get_data()
    assert_allclose(density @ np.diff(edges), 1)


def test_the_free_electrons_fermi_surface_is_a_circle():
    ax = bn.plot_band_map(solved("free", n_bands=3), 0, contours=[2.0])
    assert_allclose(np.linalg.norm(ax.collections[0].get_paths()[0].vertices, axis=1), 2, rtol=0.01)


def test_the_error_panel_shows_the_error_and_its_estimate():
    bands, exact = solved("smooth"), solved("smooth", bn.plane_waves, 8, 1e-6)
    *errors, estimate = bn.plot_error(bands, exact).lines
    assert len(errors) == 8 and estimate.get_ydata()[0] == bands.error
    assert 0 < max(line.get_ydata().max() for line in errors) < bands.error / 0.9


def test_a_path_of_ones_own_keeps_its_labels():
    ax = bn.plot_bands(solved("smooth"), ["G", ("P", (0.5, 0.25))])
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["Γ", "P"]


def free_square(period):
    return bn.plane_waves(bn.Crystal(bn.Lattice.square(period)), 1)


@pytest.mark.parametrize("shared", [False, True])
def test_two_periods_on_one_axis_share_their_corners(shared):
    top, below = plt.subplots(2, sharex=True)[1]
    for period, ax in [(10, top), (14, below if shared else top)]:
        bn.plot_bands(free_square(period), "GXMG", ax=ax)
    for period, line in zip((10, 14), [*top.lines, *below.lines], strict=True):
        at_ticks = np.interp(top.get_xticks(), *line.get_data())
        assert_allclose(at_ticks, np.array([0, 0.5, 1, 0]) * (np.pi / period) ** 2, atol=1e-9)
    with pytest.raises(ValueError, match="same corners"):
        bn.plot_bands(free_square(14), "GM", ax=top)
    top.clear()
    below.clear()
    assert_allclose(bn.plot_bands(free_square(14), "GX", ax=top).get_xticks(), [0, np.pi / 14])


def test_a_reference_of_another_period_is_aligned_and_of_another_shape_refused():
    ax = bn.plot_bands(free_square(10), "GXM", reference=free_square(14))
    at_ticks = np.interp(ax.get_xticks(), *ax.lines[0].get_data())
    assert_allclose(at_ticks, np.array([0, 0.5, 1]) * (np.pi / 14) ** 2, atol=1e-9)
    for other in ("honeycomb", "mathieu"):
        with pytest.raises(ValueError, match="same shape"):
            bn.plot_error(free_square(10), solved(other))


def test_dollar_signs_in_labels_break_no_plot():
    labels = ["$K_1$", r"$\nonsense$", "$$", "5$", "$_$"]
    path = [(label, (0.1 * i, 0)) for i, label in enumerate(labels)]
    ax = bn.plot_bands(solved("cosine"), path)
    for axes in (ax, bn.plot_zone(bn.Lattice.square(), path)):
        axes.figure.canvas.draw()
    assert ax.get_xticklabels()[0].get_text() == "$K_1$"


@pytest.mark.parametrize("window", [(None, -50), (500, None)])
def test_a_window_beyond_all_bands_does_not_reverse_the_axis(window):
    bands = bn.plane_waves(bn.example("mathieu"), 2)
    views = (
        bn.plot_bands(bands, window=window).get_ylim(),
        bn.plot_dos(bands, window=window).get_xlim(),
    )
    for low, high in views:
        assert low < high and (low == window[0] or high == window[1])
