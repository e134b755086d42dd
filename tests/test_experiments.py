from pathlib import Path

import pytest
import torch
from helpers import modulo_sample, read_csv
from matplotlib.figure import Figure

from experiments import edges, kalantari, plot


def test_edge_magnitudes_of_one_rollover_on_a_small_step():
    counts = torch.full((1, 1, 4, 10), 250)
    counts[..., 5:] = 260  # The Laplacian is 10 on two columns of the image, and 246 on two of the modulo image.
    found = {name: pair[0].tolist() for name, pair in edges.magnitudes(modulo_sample(counts)).items()}
    assert found["Both in sensor counts"] == pytest.approx([236 / 5, 10 / 5])
    assert found["Each edge map by its maximum"] == pytest.approx([0, 255 / 5], abs=1e-4)
    assert found["Each image by its maximum"] == pytest.approx([(246 / 250 - 10 / 260) * 51, 10 / 260 * 51])


def test_the_papers_tables_come_from_one_command_and_plot(kalantari_root):
    small = ["--model.network.width=4", "--trainer.max_steps=1", "--data.batch_size=2", "--data.crop=32"]
    assert kalantari.main([str(kalantari_root), "--out=paper", *small]) == 0
    rows = read_csv("paper/tables/summary.csv")
    names = ["kalantari", "wu", "attendense"]
    assert [row["method"] for row in rows] == ["sen", "hu", *names, *(f"{name}-paper" for name in names)]
    assert all(float(row["seconds"]) > 0 and row["scenes"] == "3" for row in rows)
    assert "AttenDense (quoted)" in Path("paper/tables/tables.md").read_text()
    panel = Figure().subplots()
    plot.draw(panel, rows, "psnr_mu")
    assert [bar[0].get_xdata()[0] for bar in panel.containers] == [float(row["psnr_mu"]) for row in rows]
