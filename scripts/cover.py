"""Draw the figures of the preface and the README."""

import base64
from pathlib import Path

import nbformat
from matplotlib.figure import Figure

import bloch_nb as bn

NOTEBOOKS = Path(__file__).parent.parent / "nbs"

# The bands that Part I ends with, as its last chapter drew them.
cells = nbformat.read(NOTEBOOKS / "08_plots.ipynb", as_version=4).cells
cell = next(cell for cell in cells if cell.source.startswith("plot_band_structure("))
picture = base64.b64decode(cell.outputs[0].data["image/png"])
(NOTEBOOKS / "images/free_electrons.png").write_bytes(picture)

crystal = bn.example("honeycomb")
bands, reference = bn.solve(crystal, 6, 1e-3), bn.plane_waves(crystal, 6, 1e-6)
figure = Figure(figsize=(9, 3.8), layout="constrained")
axes = figure.subplot_mosaic("V.B;V.E", height_ratios=[5, 2], width_ratios=[5, 0.1, 6])
bn.plot_potential(crystal, cells=2, ax=axes["V"])
bn.plot_bands(bands, reference=reference, ax=axes["B"]).tick_params(labelbottom=False)
bn.plot_error(bands, reference, ax=axes["E"]).set_ylabel("error")
figure.savefig(NOTEBOOKS / "images/honeycomb.png", dpi=100)
