"""Can `converged=True` be believed? A seeded draw of hostile crystals, judged independently.

`references/` knows the true energies, `scalar`, `families` and `general` draw the crystals,
`draw` numbers them, and `judge` runs the solvers. Try `python -m benchmarks.campaign --help`.
"""
