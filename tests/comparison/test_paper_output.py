"""Other people's models and scores in; figures, curves and LaTeX out."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import psnr_mu, read_csv

import lightning_hdr
from lightning_hdr import InputError
from lightning_hdr.comparison.entrants import Entrant
from lightning_hdr.comparison.figure import differing_boxes
from lightning_hdr.comparison.markup import latex_table
from lightning_hdr.comparison.outside_scores import read_scores
from lightning_hdr.comparison.runner import Outcome, Run
from lightning_hdr.comparison.scoring import COLUMNS
from lightning_hdr.comparison.settings import PaperTable, Quote
from lightning_hdr.comparison.statistics import Results, summarise
from lightning_hdr.comparison.tables import paper_table
from lightning_hdr.files.images import read_image

THEIRS = """
import torch

network = torch.nn.Conv2d(9, 3, 3, padding=1)

def method(sample):
    return sample.target + 0 * network(sample.frames.flatten(1, 2)) + 0.01

def largest_error(result, target):
    return (result - target).abs().max()
"""


def test_a_file_joins_with_its_costs_its_metric_outside_scores_saved_results_and_a_figure(cli, hdr_root, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("theirs_net.py").write_text(THEIRS)
    Path("q.csv").write_text("method,scene,Q\nflow,oak,60\nflow,pine.exr,62\nflow,test/yew.exr,67\n")
    Path("quote.yaml").write_text("quoted: [{method: X, source: a paper, scores: {Q: 64.5}}]")
    cli(
        *("compare", "--config=compare/brackets", "--config=quote.yaml", f"--data.root={hdr_root}", "--out=out"),
        *("--methods", "theirs_net.py", "flow", "--metrics", "theirs_net.py:largest_error", "--scores", "q.csv"),
        *("--lower_is_better", "largest_error", "--save_results", "--latex.columns", "psnr_mu", "Q", "seconds"),
    )
    theirs, flow = read_csv("out/summary.csv")
    assert (theirs["method"], theirs["parameters"]) == ("theirs_net", "246")
    assert float(theirs["gflops"]) == pytest.approx(2 * 243 * 64 * 96 / 1e9)
    assert float(theirs["largest_error"]) == pytest.approx(0.01, abs=1e-5)
    assert (flow["Q"], flow["Q_low"], flow["Q_high"], theirs["Q"]) == ("63", "60", "67", "")
    assert "| **0.0100**" in Path("out/tables.md").read_text()
    assert r"X (quoted) &  & 64.5000 &  \\" in Path("out/table.tex").read_text()
    saved = psnr_mu(*(read_image(Path(f"out/results/{name}/test/oak.exr")) for name in ("flow", "target")))
    assert saved == pytest.approx(float(read_csv("out/scenes.csv")[3]["psnr_mu"]), abs=1e-3)

    cli("figure", "out")
    assert Path("out/figure.pdf").read_bytes().startswith(b"%PDF")
    drawn = lightning_hdr.figure("out", "one.png", scenes=["oak"], methods=["flow"], boxes=[(10, 20, 16)])
    target = np.log1p(5000 * read_image(Path("out/results/target/test/oak.exr"))) / np.log(5001)
    black = max(0, np.quantile(target[::4, ::4], 0.01) - 0.1)
    expected = 255 * ((target[20:36, 10:26] - black) / (1 - black)).clip(0, 1)
    assert np.allclose(drawn.axes[-1].images[0].get_array(), expected, atol=0.51)
    assert f"flow\n{saved:.2f} dB" in [text.get_text() for text in drawn.texts]
    assert "does not lie inside" in cli("figure", "out", "--box", 90, 0, 16, status=1).err
    assert "--overwrite" in cli("figure", "out", "--out=one.png", status=1).err


def test_crops_are_picked_where_the_methods_differ():
    first = np.zeros((60, 80, 3), np.uint8)
    second = first.copy()
    second[40:49, 10:19], second[5:14, 60:69] = 200, 100
    assert differing_boxes([first, second], 2, 9) == [(10, 40, 9), (60, 5, 9)]


def test_a_curve_has_the_scores_of_separate_comparisons(hdr_root):
    common = {"methods": ["least-squares"], "config": "compare/modulo", "pictures": 0}
    varied = lightning_hdr.compare(**common, data={"root": hdr_root}, vary={"read_noise": [0, 8]}, out="curve")
    alone = lightning_hdr.compare(**common, data={"root": hdr_root, "read_noise": 8}, out="alone").scores
    quiet, noisy = (row for _, row in varied.sheets["curves"])
    assert quiet["psnr_mu"] == varied.scores["least-squares"]["psnr_mu"]
    assert (noisy["test_read_noise"], noisy["psnr_mu_low"]) == (8, alone["least-squares"]["psnr_mu_low"])
    assert noisy["psnr_mu_clean"] < noisy["psnr_mu"] - 1
    assert "Tested at read\\_noise 8" in Path("curve/tables.md").read_text()
    assert read_image(Path("curve/curves.png")).std() > 10


ENTRANTS = [Entrant("my net", "", "solver")]


@pytest.mark.parametrize(
    "text",
    [
        "My scores\n\nmethod,scene,Q\nmy net,a,1.5\nmy net,b,-2\n",
        "\ufeffScene;Method;Q\r\ntest\\a.exr;my_net;1,5\r\nb.hdr;my_net;\u22122\r\n;;\r\n",
        'method\tscene\tQ\t\n"my net"\ta\t 1.5\t\n\nmy net\ttest/b\t-2e0',
    ],
)
def test_outside_scores_as_spreadsheets_save_them(text):
    Path("q.csv").write_bytes(text.encode())
    expected = {(0, "test/a.exr"): {"Q": 1.5}, (0, "test/b.exr"): {"Q": -2}}
    assert read_scores(Path("q.csv"), ENTRANTS, ["test/a.exr", "test/b.exr"]) == (["Q"], expected)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("", "holds no scores"),
        ("my net,a,1", "has no Q on"),
        ("my net,a,1\nmy net,a,2", "twice"),
        ("my net,a,1,5", "more cells"),
        ("my nut,a,1", "did you mean 'my net'"),
        ("my net,a,high", "not a number"),
    ],
)
def test_outside_scores_that_would_mislead_are_refused(rows, message):
    Path("q.csv").write_text(f"method,scene,Q\n{rows}\n")
    with pytest.raises(InputError, match=message):
        read_scores(Path("q.csv"), ENTRANTS, ["a", "b"])


def seeded_table(**wanted):
    def run(entrant, score):
        return Run(entrant, {scene: Outcome({"psnr_mu": score, "wrong_percent": 1.0}, 0.5) for scene in "ab"})

    ours, small = Entrant("ours_1 & 50% [x]", "", "network"), Entrant("wu", "", "network", stand_in=True)
    summaries = summarise([run(ours, 40), run(ours, 42), run(small, 30)])
    results = Results(summaries, {name: COLUMNS[name] for name in ("wrong_percent", "psnr_mu")}, "wu")
    return latex_table(paper_table(results, [Quote("X", "", {"psnr_mu": 45})], PaperTable(**wanted)), "tab:a_b")


def test_the_papers_table():
    text = seeded_table(columns=["psnr_mu", "seconds"])
    assert r"Method & PSNR-$\mu$ (dB) $\uparrow$ & Seconds $\downarrow$ \\" in text
    assert r"& \textbf{41.00} {\scriptsize $\pm$ 1.41} & \textbf{0.5} \\" in text
    assert r"wu {\scriptsize (small stand-in)} & 30.00 &" in text
    assert r"\label{tab:a_b}" in text
    assert "30.00, 30.00" in seeded_table(intervals=True)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_compiles_unedited(hdr_root):
    lightning_hdr.compare(
        {r"a_b & \x{} 5% ^~ <i>": "middle", "b": "triangle"},
        config="compare/brackets",
        data={"root": hdr_root},
        out="out",
    )
    body = seeded_table(intervals=True) + r"\input{out/table}\input{out/tables}"
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{body}\end{{document}}"
    )
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"], capture_output=True)
    assert done.returncode == 0, done.stdout.decode(errors="replace")


def test_two_projects_may_have_files_of_one_name(hdr_root):
    for folder, error in (("a", 0.01), ("b", 0.001)):
        Path(folder).mkdir()
        Path(folder, "model.py").write_text(f"ERROR = {error}")
        Path(folder, "run.py").write_text("from model import ERROR\ndef method(sample): return sample.target + ERROR")
    scores = lightning_hdr.compare(["a/run.py", "b/run.py"], config="compare/brackets", data={"root": hdr_root}).scores
    assert [scores[label]["psnr_l"] for label in ("a/run", "b/run")] == pytest.approx([40, 60], abs=0.5)
