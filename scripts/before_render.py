"""Quarto runs this in _proc/, nbdev's copy of nbs/, before it renders the site."""

from pathlib import Path

if __name__ == "__main__":
    # The library's pages have no order, so no previous or next. nbdev would not copy this file.
    settings = Path("library/_metadata.yml")
    if not settings.exists():
        settings.write_text("page-navigation: false\n")
