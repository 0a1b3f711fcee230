"""Re-execute notebooks and save them ready to publish: python -m pplkit.refresh NOTEBOOK..."""

from __future__ import annotations

import argparse
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from .frontend import WIDGET_VIEW


def refresh(path: Path) -> None:
    """Replace the notebook's outputs. If a cell fails, the file is left as it was."""
    notebook = nbformat.read(path, as_version=4)
    resources = {"metadata": {"path": str(path.parent)}}
    NotebookClient(
        notebook, resources=resources, record_timing=False, store_widget_state=False, coalesce_streams=True
    ).execute()
    # Without its kernel a saved widget shows as an error, so only its text is kept.
    notebook.metadata.pop("widgets", None)
    notebook.metadata.language_info = {"name": "python"}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            for output in cell.outputs:
                output.get("data", {}).pop(WIDGET_VIEW, None)
            cell.outputs = [output for output in cell.outputs if output.get("data") != {}]
    nbformat.write(notebook, path)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m pplkit.refresh", description=__doc__)
    parser.add_argument("notebooks", nargs="+", type=Path)
    for path in parser.parse_args().notebooks:
        try:
            refresh(path)
        except (CellExecutionError, OSError, ValueError) as error:
            raise SystemExit(f"{path} is unchanged. {error}") from None
        print(f"Refreshed {path}")


if __name__ == "__main__":
    main()
