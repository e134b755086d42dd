import json
import math
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import modulo_sample, read_csv, tiny
from scipy import stats

from lightning_hdr import InputError
from lightning_hdr.comparison import markup
from lightning_hdr.comparison.entrants import Entrant, resolve
from lightning_hdr.comparison.runner import Outcome, Run
from lightning_hdr.comparison.scoring import COLUMNS
from lightning_hdr.comparison.statistics import Results, bootstrap, summarise
from lightning_hdr.comparison.stored import find_results, read_result
from lightning_hdr.comparison.tables import build_tables
from lightning_hdr.files.image_writer import write_image
from lightning_hdr.files.images import read_hdr
from lightning_hdr.files.samples import write_tensor
from lightning_hdr.files.weights import Weights, write_weights
from lightning_hdr.imaging.attention import moving_regions
from lightning_hdr.networks.attendense import AttenDense

PLUGIN = """
import os
from lightning_hdr.contracts import Estimate
from lightning_hdr.networks.base import Network

class Moody(Network):
    task = "merge"

    def estimate(self, sample):
        if "oak" in sample.names[0] and os.path.exists("crash"):
            os._exit(9)
        if "pine" in sample.names[0] and os.path.exists("crash"):
            raise KeyError("no such thing")
        return Estimate(sample.target + 0.01)
"""


@pytest.fixture
def compare(cli, hdr_root):
    def run(*arguments, config="brackets", status=0):
        data = ["--config", f"compare/{config}", "--data.root", hdr_root]
        return cli("compare", *data, "--device=cpu", "--out=out", *arguments, status=status)

    return run


def summary():
    return {row["method"]: row for row in read_csv("out/summary.csv")}


def runs_of(label, *seeds):
    outcomes = ({str(n): Outcome({"psnr_mu": value}) for n, value in enumerate(seed)} for seed in seeds)
    return [Run(Entrant(label, "", "solver"), each) for each in outcomes]


def test_the_interval_is_scipys():
    values = np.random.default_rng(1).gamma(2, size=16)
    expected = stats.bootstrap([values], np.mean, method="percentile", n_resamples=50_000).confidence_interval
    assert bootstrap(np.append(values, math.nan)) == pytest.approx((values.mean(), *expected), abs=0.03)
    assert np.isnan(bootstrap(np.array([3.0]))).tolist() == [False, True, True]


def test_differences_are_paired_and_seeds_are_averaged_first():
    summaries = summarise(runs_of("a", [10, 20, 60]) + runs_of("b", [11, 21, 61], [13, 23, 63]))
    scores, differences, seeds, _ = build_tables(Results(summaries, {"psnr_mu": COLUMNS["psnr_mu"]}, "a"), [])
    assert [(row[1].text, row[1].bold) for row in scores.rows] == [("30.00", False), ("32.00", True)]
    assert differences.rows[0][1] == ("+2.00", 2, "[+2.00, +2.00]", False)  # Three scenes prove nothing.
    assert [cell.text for cell in seeds.rows[0]] == ["b (2 seeds)", "1.41"]
    many = summarise(runs_of("a", range(10)) + runs_of("b", range(1, 11)))
    assert build_tables(Results(many, {"psnr_mu": COLUMNS["psnr_mu"]}, "a"), [])[1].rows[0][1].bold


def test_scores_agree_with_the_test_command_and_costs_with_the_network(compare, cli, hdr_root):
    compare("--methods", "attendense", "middle", "--baseline=middle", "--precision=float32")
    cli("test", "--weights=attendense", "--config=trainer/cpu", f"--data.root={hdr_root}", "--out=run")
    for ours, theirs in zip(read_csv("out/scenes.csv"), read_csv("run/test_scenes.csv"), strict=False):
        assert (ours["scene"], float(ours["psnr_mu"])) == (theirs["scene"], pytest.approx(float(theirs["psnr_mu"])))
    network, middle = summary().values()
    assert float(network["psnr_mu_difference"]) == pytest.approx(
        float(network["psnr_mu"]) - float(middle["psnr_mu"]), abs=1e-4
    )
    assert int(network["parameters"]) == sum(map(torch.numel, AttenDense(20, normalised=True).parameters()))
    assert 0.1 < float(network["gflops"]) < 1
    assert float(network["peak_mb"]) > 6
    assert (middle["parameters"], middle["gflops"]) == ("", "")


def test_a_rerun_reuses_only_what_is_still_true(compare):
    def save():
        network = AttenDense(2, residual=False)
        write_weights(Path("net.safetensors"), Weights(network.spec(), network.state_dict()))

    save()
    methods = ["--methods", "net.safetensors", "middle"]
    assert "reused" not in compare(*methods).out
    first = summary()
    assert "(6 results reused)" in compare(*methods).out
    assert summary() == first
    save()
    assert "(3 results reused)" in compare(*methods).out
    assert summary()["net.safetensors"]["psnr_mu"] != first["net.safetensors"]["psnr_mu"]
    for change in ("--data.stops=[2,2]", "--peak_luminance=200"):
        assert "reused" not in compare("--methods", "middle", change).out
    assert "(3 results reused)" in compare("--config=out/comparison.yaml").out


def test_a_failure_is_shown_and_retried_and_a_plugins_edit_is_noticed(compare, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("moody.py").write_text(PLUGIN)
    write_weights(Path("m.safetensors"), Weights({"class_path": "moody.Moody", "init_args": {}}, {}))
    Path("crash").touch()
    arguments = ["--plugin=moody.py", "--methods", "middle", "moody=m.safetensors", "triangle"]
    assert "error: moody on test/pine.exr: KeyError" in compare(*arguments, status=1).err
    errors = [row["error"] for row in read_csv("out/scenes.csv") if row["method"] == "moody"]
    assert ["abruptly" in errors[0], "no such thing" in errors[1], errors[2]] == [True, True, ""]
    assert [(row["failed"], row["psnr_mu"] == "") for row in summary().values()] == [
        ("0", False),
        ("2", True),
        ("0", False),
    ]
    assert "| moody | failed (2 of 3) |" in Path("out/tables.md").read_text()
    Path("crash").unlink()
    assert "(7 results reused)" in compare(*arguments).out
    assert float(summary()["moody"]["psnr_l"]) == pytest.approx(40, abs=0.5)
    Path("moody.py").write_text(PLUGIN.replace("+ 0.01", "+ 0.001"))
    compare("--plugin=moody.py", "--methods", "moody=m.safetensors")
    assert float(summary()["moody"]["psnr_l"]) == pytest.approx(60, abs=0.5)


def test_someone_elses_results(cli, kalantari_root):
    cli("merge", kalantari_root / "Test", "--method=middle", "--response=gamma", "--out=theirs")
    for path in Path("theirs").glob("*.exr"):
        write_image(Path("bright", path.stem, "result.npy"), 4 * read_hdr(path))
    arguments = ["compare", "--config=compare/kalantari", f"--data.root={kalantari_root}", "--out=out"]
    arguments += ["--methods", "middle", "theirs", "bright"]
    assert "is 4 times the scene's scale" in cli(*arguments, status=1).err
    cli(*arguments, "--rescale", "bright")
    scores = [float(row["psnr_mu"]) for row in summary().values()]
    assert scores == pytest.approx([scores[0]] * 3, abs=1e-3)
    text = Path("out/tables.md").read_text()
    assert "| AttenDense (quoted) | 42.02 |" in text
    assert "Each result of bright is multiplied" in text
    write_image(Path("theirs/oak.exr"), read_hdr(kalantari_root / "Test/EXTRA/oak/HDRImg.hdr"))
    write_image(Path("theirs/pine.exr"), np.ones((5, 4, 3), np.float32))
    Path("theirs/yew.exr").unlink()
    cli(*arguments, status=1)
    oak, pine, yew = (row for row in read_csv("out/scenes.csv") if row["method"] == "theirs")
    assert (oak["psnr_mu"], oak["seconds"]) == ("80", "")
    assert "is 4 x 5 x 3, but the scene is 96 x 64 x 3" in pine["error"]
    assert "no file" in yew["error"]


def test_saved_cases_let_other_code_take_part(compare, cli):
    for config, command, method in (("modulo", "unwrap", "least-squares"), ("brackets", "merge", "triangle")):
        compare("--methods", method, f"--save_inputs={config}", config=config)
        cli(
            command,
            *(["--response=gamma", config] if command == "merge" else [f"{config}/test"]),
            f"--method={method}",
            f"--out={command}",
        )
        compare("--methods", method, command, config=config)
        assert abs(float(summary()[command]["psnr_mu_difference"])) < 0.01


def test_counts_on_another_scale_are_refused_unless_they_agree_with_the_sensor():
    sample = modulo_sample(torch.randint(20, 60, (1, 3, 8, 8)))
    write_tensor(Path("poor.npy"), sample.target + 1024)
    assert read_result([Path("poor.npy")], sample, False).min() > 1024
    for factor in (16, 1 / 16):
        write_tensor(Path("scaled.npy"), sample.target * factor)
        with pytest.raises(InputError, match="times the scene's scale"):
            read_result([Path("scaled.npy")], sample, False)


def test_a_file_goes_to_one_scene_or_to_none():
    for name in ("001.exr", "PAPER/002.hdr", "b/x/Oak.v2.EXR", "elm/out.exr", "fir.exr", "fir.npy"):
        Path("r", name).parent.mkdir(parents=True, exist_ok=True)
        Path("r", name).touch()
    scenes = ["EXTRA/001", "PAPER/001", "EXTRA/002", "PAPER/002", "test/oak.v2.hdr", "elm.exr", "fir"]
    found = [[path.name for path in paths] for paths in find_results(Path("r"), scenes).values()]
    assert found == [[], [], [], ["002.hdr"], ["Oak.v2.EXR"], ["out.exr"], ["fir.exr", "fir.npy"]]


def test_seeds_come_from_patterns_and_sweeps_and_trained_scenes_are_left_out(compare, cli, hdr_root):
    cli("fit", *tiny("expandnet", hdr_root), "--out=sweep/trial-000")
    for number in (1, 2, 3):
        shutil.copytree("sweep/trial-000", f"sweep/trial-00{number}")
    settings = [{"config": name, "model.alpha": 1, "seed_everything": seed} for name in "ab" for seed in (0, 1)]
    trials = [{"number": n, "parameters": each, "state": "finished"} for n, each in enumerate(settings)]
    Path("sweep/sweep.json").write_text(json.dumps({"trials": trials}))
    Path("sweep/trial-000.log").touch()
    labels = [entrant.label for entrant in resolve(["sweep", "x=sweep/trial-00[01]*", "none", "none"], "unwrap")]
    assert labels == ["a", "a", "b", "b", "x", "x", "none"]
    shutil.copytree("sweep", "other")
    with pytest.raises(InputError, match="seeds of 'a', but are different methods"):
        resolve(["sweep", "other"], "unwrap")
    assert resolve(["sweep", "small=other"], "unwrap")[-1].label == "small, b"
    compare("--methods", "x=sweep/trial-00[01]*", "clipped", f"--data.root={hdr_root / 'train'}", config="modulo")
    assert [(row["seeds"], row["scenes"]) for row in summary().values()] == [("2", "1"), ("1", "1")]
    assert summary()["x"]["psnr_mu_seed_sd"] == "0"
    assert "no test folder" in Path("out/tables.md").read_text()
    assert "trained on them: 4." in Path("out/tables.md").read_text()
    assert "Each result of x is multiplied" in Path("out/tables.md").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--methods", "midle"], "did you mean 'middle'"),
        (["--methods", "ahdrnet"], "fit --config ahdrnet"),
        (["--methods", "jumpnet"], "is a method for 'unwrap'"),
        (["--methods", "runs/*"], "matches no folder"),
        (["--baseline=flov"], "did you mean 'flow'"),
        (["--rescale", "flow"], "not the label of a folder"),
        (["--data.frames=1"], "two frames or more"),
        (['--quoted=[{"method": "a", "source": "b", "scores": {"psnr-mu": 1}}]'], "did you mean 'psnr_mu'"),
        (["--vary", "read_nois", "1", "2"], "did you mean 'read_noise'"),
        (["--vary", "crop", "32", "64"], "does not change the test data"),
        (["--latex.columns", "psnr"], "unknown column 'psnr'"),
        (["--latex.label=a}b"], "a LaTeX label holds"),
        (["--save_results=taken"], "holds other files"),
        (["--out=taken"], "would be lost"),
        (["--add", "flowmerge=attendense"], "are different methods"),
    ],
)
def test_mistakes_are_refused_before_any_work(compare, arguments, message):
    Path("taken").mkdir()
    Path("taken/comparison.yaml").write_text("methods: [flow]")
    Path("taken/tables.tex").write_text("mine")
    assert message in compare(*arguments, status=1).err
    assert not Path("out").exists()


def test_names_stay_text_in_latex_markdown_and_csv(compare):
    compare("--methods", r"+a_b & \input{x} 5% | <i>[1]--*=middle")
    assert (
        r"+a\_b \& \textbackslash{}input\{x\} 5\% \textbar{} \textless{}i\textgreater{}{[}1{]}-{}-{*} &"
        in Path("out/tables.tex").read_text()
    )
    assert r"| +a\_b \& \\input{x} 5% \| \<i\>\[1\]--\* |" in Path("out/tables.md").read_text()
    assert next(iter(summary())).startswith("'+a_b")
    assert markup.latex_text("a\n\nb") == markup.markdown_text("a\n\nb") == "a  b"


def test_wandb_gets_the_tables(compare):
    compare("--methods", "middle", "--config=logger/wandb")
    table = json.loads(next(Path("out").rglob("summary_*.table.json")).read_text())
    row = dict(zip(table["columns"], table["data"][0], strict=True))
    assert (row["method"], row["psnr_mu"]) == ("middle", pytest.approx(float(summary()["middle"]["psnr_mu"])))
    assert "Wandb" not in Path("out/comparison.yaml").read_text()


def test_moving_regions_are_where_a_frame_differs_by_more_than_noise():
    target, exposures = torch.full((1, 3, 40, 40), 0.1), torch.tensor([[1.0, 4, 16]])
    frames = (target[:, None] * exposures.view(1, 3, 1, 1, 1)).clamp_max(1) ** (1 / 2.2) + 0.03 * torch.randn(
        1, 3, 3, 40, 40
    )
    frames[0, 0, 1, 10:20, 10:20] = 0.9
    moving = moving_regions(frames, exposures, target)[0]
    assert moving[10:20, 10:20].all()
    assert moving.sum() == moving[7:23, 7:23].sum()


def test_colorvideovdp_states_its_display(compare):
    pytest.importorskip("pycvvdp")
    compare("--methods", "flowmerge", "triangle", "--vdp_display=standard_hdr_linear")
    assert 10 > float(summary()["flowmerge"]["vdp"]) > float(summary()["triangle"]["vdp"]) > 0
    assert "peak 1500 cd/m^2" in Path("out/tables.md").read_text()
    assert "takes coded values" in compare("--vdp_display=standard_4k", status=1).err
    assert "has no display" in compare("--vdp_display=mine", status=1).err


def test_a_trials_row_says_that_a_data_setting_is_of_its_training():
    trials = [{"number": n, "parameters": {"data.read_noise": 30 * n}, "state": "finished"} for n in (0, 1)]
    for number in (0, 1):
        Path(f"sweep/trial-00{number}").mkdir(parents=True)
    Path("sweep/sweep.json").write_text(json.dumps({"trials": trials}))
    assert [each.label for each in resolve(["sweep"], "unwrap")] == [f"trained with read_noise {n}" for n in (0, 30)]
