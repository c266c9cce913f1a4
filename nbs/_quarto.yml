# nbdev copies this folder to _proc/, and Quarto runs there.
project:
  type: website
  output-dir: _docs
  pre-render: ../scripts/before_render.py
  post-render: ../scripts/downloads.py
metadata-files: [../_quarto.yml]
