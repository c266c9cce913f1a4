"""Build the book in _docs/, and fail on any warning, broken link or missing anchor."""

import os
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

ROOT = Path(__file__).resolve().parent.parent


class Page(HTMLParser):
    """The anchors of a page, and everything that it points to."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.anchors: set[str | None] = {""}
        self.links: list[str] = []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.anchors.add(dict(attrs).get("id"))
        self.links += [value for name, value in attrs if name in ("href", "src") and value]


def broken_links(site: Path) -> list[str]:
    pages, broken = {path.resolve(): Page(path) for path in site.rglob("*.html")}, []
    for path, page in pages.items():
        for link in (url for url in map(urlsplit, page.links) if not url.scheme):
            target = (path.parent / unquote(link.path)).resolve() if link.path else path
            found = link.fragment in pages[target].anchors if target in pages else target.exists()
            source = target.suffix == ".ipynb" and target.parent.name != "notebooks"
            if not found or source:  # a link to a notebook should have become one to its page
                broken.append(f"{path.relative_to(site.resolve())}: {link.geturl()}")
    return broken


def build() -> tuple[Path, list[str]]:
    "The folder of the site, and the warnings of Quarto."
    programs = Path(sys.executable).parent
    path = f"{programs}{os.pathsep}{os.environ['PATH']}"
    if not shutil.which("quarto", path=path):  # nbdev would try to download it, as root
        sys.exit("quarto must be on the PATH. `make quarto` installs it.")
    shutil.rmtree(ROOT / "_proc", ignore_errors=True)  # it may hold pages that were since deleted
    options = {"cwd": ROOT, "env": os.environ | {"PATH": path}, "capture_output": True}
    done = subprocess.run([programs / "nbdev_docs"], text=True, **options)
    if done.returncode:
        sys.exit(done.stderr)
    return ROOT / "_docs", re.findall(r"^.*WARN.*$", done.stderr, re.M)


if __name__ == "__main__":
    site, warnings = build()
    if problems := warnings + [f"Broken link in {link}" for link in broken_links(site)]:
        sys.exit("\n".join(problems))
    print("The book is in _docs/.")
