"""Run the notebooks and save their outputs, without anything that needs a live kernel.

python notebooks/refresh.py [NOTEBOOK ...]
"""

import os
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

WIDGET = "application/vnd.jupyter.widget-view+json"


def execute(notebook):
    # A backend named by the environment would keep the figures out of the notebook.
    environment = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}
    client = NotebookClient(notebook, timeout=120, store_widget_state=False, record_timing=False)
    return client.execute(env=environment)


def refresh(path):
    notebook = execute(nbformat.read(path, as_version=4))
    notebook.metadata.language_info = {"name": "python"}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            # A finished progress bar leaves an empty output.
            cell.outputs = [o for o in cell.outputs if o.get("data") != {"text/plain": ""}]
            for output in cell.outputs:
                output.get("data", {}).pop(WIDGET, None)
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for path in sys.argv[1:] or sorted(Path(__file__).parent.glob("*.ipynb")):
        refresh(path)
