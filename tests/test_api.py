"""The API reference: every entry is complete, every example runs, and the stored page is current."""

import dataclasses
import doctest
import inspect

import api
import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pytest
import torch

import bloch_nb as bn

ENTRIES = {entry.name: entry for entry in api.entries()}
each_entry = pytest.mark.parametrize("entry", ENTRIES.values(), ids=ENTRIES)

# What version 0.1.0 documented: names, and after each colon their members and fields.
RELEASED = """
Lattice: from_ase line square rectangular centred_rectangular oblique hexagonal cubic fcc bcc
Lattice: dim volume reciprocal reduced r_cartesian k_cartesian k_reduced wrap ball
Crystal: values
KPath: k distance corners labels
Bands: energies wavefunctions hamiltonian converged save
Family: converged bands quick_bands
Recipe: published energy_width energy_depth wave_width wave_depth features fourier_scale activation
Recipe: weight_gain scaled extended shifts bands wedge path_fraction sampling n_samples batch_size
Recipe: grid_points shuffle drop_partial norm_weight norm_points rayleigh_weight extra_losses
Recipe: derivatives optimiser learning_rate warmup decay epochs stop_early dtype
Batch: r k V E u gradient laplacian Hu residual norm rayleigh
Run: task epochs epoch history stopped model
Gap: value top k_top bottom k_bottom direct_value k_direct direct
potentials: free cosine gaussian_wells muffin_tin kronig_penney fourier sampled over_sites wrapped
potentials: Potential
special_points k_path example honeycomb egg_box dimer_chain solve plane_waves train_pinn compress
load ConvergenceWarning solve_family Split velocity effective_mass band_gap dos states_below
berry_phase berry_curvature differentiable_energies to_ase to_csv plot_bands plot_error plot_history
plot_potential plot_wavefunction plot_zone plot_dos plot_bands_and_dos plot_band_map
plot_band_surface plot_curvature explore
"""


def described(entry, *sections):
    "The names that those sections describe. One item may name several."
    items = [item for section in sections for item in entry.doc[section] if item.desc]
    return {name.strip(" *\\") for item in items for name in item.name.split(",")}


def test_nothing_that_was_released_has_gone():
    known = set(ENTRIES)
    for entry in ENTRIES.values():
        if inspect.isclass(entry.thing):
            fields = described(entry, "Parameters", "Attributes")
            known |= {f"{entry.name}.{field}" for field in fields}
    for line in RELEASED.strip().splitlines():
        owner, _, names = line.rpartition(": ")
        assert {f"{owner}.{name}".lstrip(".") for name in names.split()} <= known


@each_entry
def test_an_entry_is_complete(entry):
    doc, arguments = entry.doc, {parameter.name for parameter in entry.parameters}
    assert "".join(doc["Summary"]) and ">>>" in "".join(doc["Examples"])
    if dataclasses.is_dataclass(entry.thing):
        fields = {field.name for field in dataclasses.fields(entry.thing) if field.name[0] != "_"}
        assert fields <= described(entry, "Parameters", "Attributes")
        assert described(entry, "Parameters") <= fields
    else:
        assert described(entry, "Parameters", "Other Parameters") == arguments
    if entry.name in ("Bands", "Crystal"):
        assert doc["Attributes"]
    if inspect.isroutine(entry.thing) and entry.is_called:
        nothing = inspect.signature(entry.thing).return_annotation in (None, "None")
        assert nothing or doc["Returns"]
    for item in doc["Parameters"] + doc["Attributes"] + doc["Returns"]:
        assert item.type and item.desc, f"{item.name or item.type} needs a type and a description"


@each_entry
def test_an_example_runs(entry, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"bn": bn, "np": np, "torch": torch, "plt": plt}
    text = "\n".join(entry.doc["Examples"])
    example = doctest.DocTestParser().get_doctest(text, names, entry.name, None, None)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    failed, attempted = runner.run(example)  # it prints what went wrong
    assert attempted and not failed


def test_the_page_is_up_to_date():
    stored = [cell.source for cell in nbformat.read(api.PAGE, as_version=4).cells]
    assert stored == api.page(), "Run `make refresh NBS=nbs/reference/api.ipynb`."


def test_the_page_lists_every_name_and_links_to_it():
    text = "\n".join(api.page())
    assert set(bn.__all__) - {"potentials"} <= set(ENTRIES)
    for name in ENTRIES:
        assert f"](api.ipynb#{name})" in text and f"# `{name}`\n" in text
