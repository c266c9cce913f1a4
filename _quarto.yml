# The site's menu and look. Paths are relative to nbs/, whose own _quarto.yml points here.
website:
  title: "Neural networks for electrons in crystals"
  search: true
  page-navigation: true
  sidebar:
    style: floating
    search: true
    collapse-level: 2
    contents:
      - index.ipynb
      - section: "I. A complex PINN, piece by piece"
        contents:
          - 01_bloch.ipynb
          - 02_first_pinn.ipynb
          - 03_sampling.ipynb
          - 04_layers.ipynb
          - 05_networks.ipynb
          - 06_loss.ipynb
          - 07_training.ipynb
          - 08_plots.ipynb
      - section: "II. Making it work"
        contents:
          - 09_potential.ipynb
          - 10_derivatives.ipynb
          - 11_tuned.ipynb
          - 12_many_bands.ipynb
      - section: "III. Any crystal"
        contents:
          - 13_crystals.ipynb
          - 14_plane_waves.ipynb
          - 15_basis.ipynb
          - 16_error.ipynb
          - 17_compression.ipynb
      - section: "IV. Physics"
        contents:
          - 18_graphene.ipynb
          - 19_silicon.ipynb
          - 20_dots.ipynb
          - 21_hubbard.ipynb
          - 22_twisted.ipynb
          - 23_design.ipynb
      - section: "Reference"
        contents:
          - reference/api.ipynb
          - reference/conventions.ipynb
          - reference/examples.ipynb
          - reference/cli.ipynb
          - reference/published.ipynb
          - reference/matlab.ipynb
          - reference/benchmarks.ipynb
          - reference/bibliography.ipynb
      - text: "---" # the previous and next links stop here
      - section: "The library's source"
        contents:
          - section: "Input"
            contents:
              - library/checks.ipynb
              - library/limits.ipynb
              - library/modes.ipynb
              - library/units.ipynb
          - section: "Geometry"
            contents:
              - library/lattice.ipynb
              - library/zone.ipynb
              - library/paths.ipynb
              - library/sampling.ipynb
              - library/region.ipynb
              - library/grid.ipynb
          - section: "Crystals and their Hamiltonian"
            contents:
              - library/series.ipynb
              - library/shapes.ipynb
              - library/arrays.ipynb
              - library/calling.ipynb
              - library/rules.ipynb
              - library/gratings.ipynb
              - library/functions.ipynb
              - library/matrix_functions.ipynb
              - library/matrices.ipynb
              - library/mass.ipynb
              - library/satellites.ipynb
              - library/inversion.ipynb
              - library/fields.ipynb
              - library/crystal.ipynb
              - library/supercell.ipynb
              - library/masks.ipynb
              - library/packing.ipynb
              - library/terms.ipynb
              - library/hamiltonian.ipynb
          - section: "Training"
            contents:
              - library/forward.ipynb
              - library/optimiser.ipynb
              - library/seeding.ipynb
              - library/files.ipynb
              - library/archive.ipynb
              - library/task.ipynb
              - library/checkpoint.ipynb
              - library/stopping.ipynb
              - library/monitor.ipynb
              - library/training.ipynb
          - section: "Numerical methods"
            contents:
              - library/parallel.ipynb
              - library/linalg.ipynb
              - library/lobpcg.ipynb
              - library/search.ipynb
              - library/cutoffs.ipynb
              - library/solver.ipynb
              - library/bands.ipynb
              - library/ritz.ipynb
              - library/principal.ipynb
              - library/wells.ipynb
              - library/unseen.ipynb
              - library/estimate.ipynb
              - library/waves.ipynb
              - library/tails.ipynb
              - library/shrink.ipynb
              - library/compress.ipynb
              - library/crystal_task.ipynb
          - section: "The two-network PINN"
            contents:
              - library/equation.ipynb
              - library/batch.ipynb
              - library/settings.ipynb
              - library/recipe.ipynb
              - library/pinn_points.ipynb
              - library/pinn_suit.ipynb
              - library/pinn_model.ipynb
              - library/jets.ipynb
              - library/pinn_losses.ipynb
              - library/fingerprint.ipynb
              - library/pinn_older.ipynb
              - library/pinn_task.ipynb
              - library/pinn_solver.ipynb
              - library/pinn_assess.ipynb
              - library/pinn.ipynb
              - library/pinn_saved.ipynb
          - section: "The learned basis"
            contents:
              - library/plan.ipynb
              - library/finish.ipynb
              - library/basis_task.ipynb
              - library/solve.ipynb
              - library/members.ipynb
              - library/family.ipynb
          - section: "Physics"
            contents:
              - library/touching.ipynb
              - library/responses.ipynb
              - library/refine.ipynb
              - library/motion.ipynb
              - library/weights.ipynb
              - library/patches.ipynb
              - library/gaps.ipynb
              - library/occupation.ipynb
              - library/filling.ipynb
              - library/density.ipynb
              - library/sheets.ipynb
              - library/dos.ipynb
              - library/states.ipynb
              - library/berry.ipynb
              - library/chern.ipynb
              - library/design.ipynb
          - section: "Wannier functions"
            contents:
              - library/wannier.ipynb
              - library/narrow.ipynb
              - library/isolation.ipynb
              - library/mesh.ipynb
              - library/localise.ipynb
              - library/starts.ipynb
              - library/fitting.ipynb
              - library/orbitals.ipynb
              - library/hoppings.ipynb
              - library/wannier90.ipynb
          - section: "Files"
            contents:
              - library/storage.ipynb
              - library/exchange.ipynb
          - section: "Plots and pages"
            contents:
              - library/plots.ipynb
              - library/overlay.ipynb
              - library/shading.ipynb
              - library/cells.ipynb
              - library/outline.ipynb
              - library/maps.ipynb
              - library/electrons.ipynb
              - library/wannier_plot.ipynb
              - library/explorer.ipynb
              - library/book.ipynb

format:
  html:
    theme: default
    css: book.css
    toc: true
    code-overflow: scroll
    html-math-method: mathml # book.lua uses KaTeX instead, where that is installed
    filters: [book.lua]
    grid:
      sidebar-width: 280px
      body-width: 860px
      margin-width: 180px
      gutter-width: 1.2em
