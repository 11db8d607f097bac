"""The example notebook, in a real kernel."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient

SLOW_READ = "len(spile.connect(name='sim', **{settings}).sql('SELECT vbeln FROM sim.vbak').to_arrow())"


def test_the_example_goes_from_finding_a_table_to_a_chart(start_sim):
    notebook = nbformat.read(Path(__file__).parents[2] / "docs/sales.ipynb", 4)
    settings = start_sim("--scale=10", "--latency-ms=400").settings
    notebook.cells.append(nbformat.v4.new_code_cell(SLOW_READ.format(settings=settings | {"max_connections": 1})))
    NotebookClient(notebook, timeout=120).execute()
    _, tables, fields, orders, sales, chart, slow = (cell.outputs for cell in notebook.cells if "outputs" in cell)
    assert "<td>vbak</td>" in tables[0].data["text/html"]
    assert "netwr" in fields[0].data["text/html"]
    assert "The first 10 rows" in orders[0].data["text/html"]
    assert "<td>2024-01</td>" in sales[0].data["text/html"]
    assert "image/png" in chart[0].data
    assert (slow[0].output_type, slow[0].data, slow[-1].data) == (
        "display_data",
        {"text/plain": ""},
        {"text/plain": "10"},
    )
