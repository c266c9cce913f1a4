"""Write what the site offers: each page's notebook, free_electrons.py and the project's source.

Quarto runs this after every render, with whichever Python is on the PATH, so it imports only
the standard library. By hand: `python scripts/downloads.py FOLDER`.
"""

import ast
import base64
import json
import os
import re
import subprocess
import sys
import zipfile
from fnmatch import fnmatch
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NBS = ROOT / "nbs"
DIRECTIVE = re.compile(r"^#\| *(.*?) *(?:\n|\Z)", re.M)
LINE_LENGTH = 100  # as in pyproject.toml
HIDING = {"hide", "export", "exporti", "default_exp", "echo:"}

NOTE = """\
*This notebook needs the `bloch_nb` package: download `bloch_nb.zip` from the book's site, and run \
`pip install bloch_nb.zip ipywidgets`. A link to another page works once you have saved that \
page's notebook in the same folder.*"""

USAGE = '''\
"""The bands of free electrons in two dimensions, from a complex physics-informed neural network.

This is the code of Part I of "Neural networks for electrons in crystals", which follows an example
by MathWorks. It needs only torch and matplotlib, and writes its figures into figures/.

    python free_electrons.py              a small setting, which takes a minute or two
    python free_electrons.py --published  the example's own setting, over half an hour on two cores
    python free_electrons.py --epochs 50  a shorter run, whose learning rate falls sooner
"""'''


def notebooks() -> list[Path]:
    return sorted([*NBS.glob("[!.]*.ipynb"), *NBS.glob("[!._]*/[!.]*.ipynb")])


def read(path: Path) -> dict:
    "A notebook, with each cell's source as one string."
    notebook = json.loads(path.read_text(encoding="utf-8"))
    for cell in notebook["cells"]:
        cell["source"] = "".join(cell["source"])
    return notebook


def directives(cell: dict) -> set[str]:
    lines = DIRECTIVE.findall(cell["source"]) if cell["cell_type"] == "code" else []
    return {line.split()[0] for line in lines if line}


def is_visible(cell: dict) -> bool:
    return not directives(cell) & HIDING


def code_of(cell: dict) -> str:
    return DIRECTIVE.sub("", cell["source"]).strip()


# The notebooks


def make_portable(cell: dict, folder: Path) -> None:
    "Put a Markdown cell's pictures inside it, and point its links at the notebook's own folder."

    def relink(match: re.Match) -> str:
        path = folder / match[1]
        if path.suffix != ".png":
            return f"]({path.name}"
        picture = base64.b64encode(path.read_bytes()).decode()
        cell.setdefault("attachments", {})[path.name] = {"image/png": picture}
        return f"](attachment:{path.name}"

    cell["source"] = re.sub(r"\]\(([\w./-]+\.(?:ipynb|png|py|zip))", relink, cell["source"])


def for_readers(path: Path) -> dict | None:
    "The notebook as its page shows it, or None if the page shows no code."
    notebook = read(path)
    cells = notebook["cells"] = list(filter(is_visible, notebook["cells"]))
    if not any(cell["cell_type"] == "code" for cell in cells):
        return None
    for cell in cells:
        if cell["cell_type"] == "code":
            cell["source"] = code_of(cell)
        else:
            make_portable(cell, path.parent)
    title, _, opening = cells[0]["source"].partition("\n")
    cells[0]["source"] = f"{title}\n\n{NOTE}\n{opening}"
    return notebook


# The script


def is_import(node: ast.AST) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def without_imports(code: str) -> str:
    lines = code.splitlines()
    for node in reversed(list(filter(is_import, ast.parse(code).body))):
        del lines[node.lineno - 1 : node.end_lineno]
    return "\n".join(lines).strip()


def without_examples(code: str) -> str:
    "The examples at the end of a docstring are for the API page, and use the package."
    return re.sub(r'\n\n +Examples\n +-+\n.*?(\n +""")', r"\1", code, flags=re.S)


def without_annotations(code: str) -> str:
    "A script reads better with each function's arguments on one line."
    lines = code.splitlines()
    functions = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.FunctionDef)]
    for function in sorted(functions, key=lambda node: -node.lineno):
        for argument in function.args.args:
            argument.annotation = None
        indent, arguments = " " * function.col_offset, ast.unparse(function.args)
        header = f"{indent}def {function.name}({arguments}):"
        if len(indent) + 4 + len(arguments) > LINE_LENGTH:
            arguments = arguments.replace(", ", f",\n{indent}    ") + ","
        if len(header) > LINE_LENGTH:
            header = f"{indent}def {function.name}(\n{indent}    {arguments}\n{indent}):"
        lines[function.lineno - 1 : function.body[0].lineno - 1] = [header]
    return "\n".join(lines)


def merged_imports(code: str) -> str:
    "The imports that `code` uses, but for bloch_nb's: once each, and in ruff's order."
    tree = ast.parse(code)
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} | {"annotations"}
    plain, named = set(), {}
    for node in filter(is_import, tree.body):
        for alias in node.names:
            module = node.module if isinstance(node, ast.ImportFrom) else alias.name
            bound = alias.asname or alias.name.split(".")[0]
            if module.split(".")[0] == "bloch_nb" or bound not in used:
                continue
            if isinstance(node, ast.ImportFrom):
                named.setdefault(module, set()).add(ast.unparse(alias))
            else:
                plain.add((module, f"import {ast.unparse(alias)}"))

    def constants_then_classes(name: str) -> tuple:
        return not name.isupper(), not name[0].isupper(), name.lower()

    lines = sorted(plain) + [
        (module, f"from {module} import {', '.join(sorted(names, key=constants_then_classes))}")
        for module, names in sorted(named.items())
    ]
    groups = [], [], []  # __future__, the standard library, and the rest
    for module, line in lines:
        standard = module.split(".")[0] in sys.stdlib_module_names
        groups[0 if module == "__future__" else 1 if standard else 2].append(line)
    return "\n\n".join("\n".join(group) for group in groups if group)


def free_electrons() -> str:
    "The exported cells of Part I, as one program."
    everything, parts = [], []
    for path in sorted(NBS.glob("0[2-8]_*.ipynb")):  # chapter 1's solver is only for checking
        cells = read(path)["cells"]
        exported = [code_of(c) for c in cells if "exports" in directives(c)]
        exported = [without_annotations(without_examples(code)) for code in exported]
        everything += exported
        if body := list(filter(None, map(without_imports, exported))):
            title = cells[0]["source"].splitlines()[0].removeprefix("# ")
            parts += [f"# ---- Chapter {int(path.name[:2])}: {title} ----", *body]
    opening = USAGE + "\n\n" + merged_imports("\n".join(everything))
    return spaced([opening, *parts, 'if __name__ == "__main__":\n    main()'])


def spaced(parts: list[str]) -> str:
    "Join pieces of code, with two blank lines next to a definition and one elsewhere."
    text = parts[0]
    for part in parts[1:]:
        neighbours = ast.parse(text).body[-1:] + ast.parse(part).body[:1]
        if text.endswith("----"):  # a heading stands between them
            neighbours = neighbours[1:]
        wide = any(isinstance(node, ast.FunctionDef | ast.ClassDef) for node in neighbours)
        text += ("\n\n\n" if wide else "\n\n") + part
    return text + "\n"


# The project


def project_files() -> list[Path]:
    "What git tracks. In a copy that came as an archive, what git would not ignore."
    if (ROOT / ".git").exists():
        listed = subprocess.run(
            ["git", "ls-files", "-z"], cwd=ROOT, capture_output=True, check=True
        )
        files = [ROOT / name for name in listed.stdout.decode().split("\0")]
    else:
        ignored = [line.rstrip("/") for line in (ROOT / ".gitignore").read_text().split()]
        files = []
        for folder, folders, names in os.walk(ROOT):
            folders[:] = [f for f in folders if not any(fnmatch(f, rule) for rule in ignored)]
            files += [Path(folder, name) for name in names]
    return sorted(path for path in files if path.is_file())


def write_archive(path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in project_files():
            archive.write(file, "bloch_nb" / file.relative_to(ROOT))


def write_downloads(site: Path) -> None:
    (site / "notebooks").mkdir(parents=True, exist_ok=True)
    for path in notebooks():
        if notebook := for_readers(path):
            text = json.dumps(notebook, indent=1, ensure_ascii=False)
            (site / "notebooks" / path.name).write_text(text + "\n", encoding="utf-8")
    (site / "free_electrons.py").write_text(free_electrons(), encoding="utf-8")
    write_archive(site / "bloch_nb.zip")


if __name__ == "__main__":
    write_downloads(Path(sys.argv[1] if sys.argv[1:] else os.environ["QUARTO_PROJECT_OUTPUT_DIR"]))
