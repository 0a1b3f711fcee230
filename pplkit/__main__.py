"""The launcher: `python -m pplkit chapters DIR` and `python -m pplkit lab [DIR]`."""

from __future__ import annotations

import argparse
import importlib.util
import os
import shutil
import sys
from pathlib import Path

DEFAULT_FOLDER = "pplkit-chapters"
LAB_CONFIG = Path(__file__).resolve().parent / "notebook" / "jupyter"  # turns off the prompt about Jupyter news

_NO_LAB = (
    "JupyterLab is not installed. Install it with\n"
    '    "{python}" -m pip install jupyterlab\n'
    "or run `python -m pplkit chapters DIR` and open that folder in another notebook program."
)


def chapters_folder() -> Path:
    """The chapters inside an installed wheel, or beside the package in a checkout."""
    package = Path(__file__).resolve().parent
    for folder in (package / "chapters", package.parent / "chapters"):
        if folder.is_dir():
            return folder
    raise FileNotFoundError("this copy of pplkit has no chapters. Install jupyter-pplkit again from its repository")


def copy_chapters(destination: Path) -> None:
    """Copy the files that `destination` lacks, and say what happened."""
    source = chapters_folder()
    copied, kept = 0, []
    for original in sorted(source.rglob("*")):
        relative = original.relative_to(source)
        if original.is_dir() or any(part.startswith(".") or part == "__pycache__" for part in relative.parts):
            continue
        copy = destination / relative
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(original, copy)  # not the permissions: an installed file may be read-only
            copied += 1
        elif copy.read_bytes() != original.read_bytes():
            kept.append(relative)
    print(f"The chapters are in {destination.resolve()} ({copied} {'file' if copied == 1 else 'files'} copied).")
    for relative in kept:
        print(f"Kept your {relative}, which differs. For a fresh copy, rename it and run this again.")
    sys.stdout.flush()


def open_lab(folder: Path, arguments: list[str]) -> None:
    folders = [os.environ.get("JUPYTER_CONFIG_PATH"), str(LAB_CONFIG)]
    os.environ["JUPYTER_CONFIG_PATH"] = os.pathsep.join(filter(None, folders))
    importlib.import_module("jupyterlab.labapp").main([str(folder.resolve()), *arguments])


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m pplkit", description="Get pplkit's chapters, and open them.")
    commands = parser.add_subparsers(dest="command", required=True)
    chapters = commands.add_parser("chapters", help="copy the chapters to a folder, never over a changed file")
    chapters.add_argument("folder", metavar="DIR")
    lab = commands.add_parser(
        "lab",
        help="copy the chapters and open JupyterLab on them",
        epilog="Further arguments, such as --port 8890, go to JupyterLab.",
    )
    lab.add_argument("folder", metavar="DIR", nargs="?", default=DEFAULT_FOLDER, help=f"default: {DEFAULT_FOLDER}")

    # JupyterLab's arguments are split off first, or the 8890 in `lab --port 8890` would be taken for DIR.
    ours = len(arguments)
    if arguments[:1] == ["lab"] and not {"-h", "--help"} & set(arguments):
        ours = 2 if arguments[1:] and not arguments[1].startswith("-") else 1
    options = parser.parse_args(arguments[:ours])
    folder = Path(options.folder).expanduser()

    if options.command == "lab" and importlib.util.find_spec("jupyterlab") is None:
        sys.exit(_NO_LAB.format(python=sys.executable))
    try:
        copy_chapters(folder)
    except OSError as error:
        sys.exit(f"Cannot copy the chapters to {folder}: {error}.")
    if options.command == "lab":
        open_lab(folder, arguments[ours:])


if __name__ == "__main__":
    main(sys.argv[1:])
