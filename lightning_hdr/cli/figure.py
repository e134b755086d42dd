"""`figure`: a comparison's results side by side, with enlarged crops."""

from pathlib import Path

from lightning_hdr.cli.batch import command_parser
from lightning_hdr.errors import require


def run(command: str, arguments: list[str]) -> None:
    """Draw the figure."""
    parser = command_parser(command)
    parser.add_argument("comparison", type=Path, metavar="DIR", help="the --out of a compare with --save_results")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help=".png, .pdf, or no suffix for both; default: DIR/figure"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an --out that is already there")
    parser.add_argument("--scenes", nargs="+", default=[], help="default: the two on which the scores differ most")
    parser.add_argument("--methods", nargs="+", default=[], metavar="LABEL", help="default: all")
    parser.add_argument(
        "--box", dest="boxes", nargs=3, type=int, action="append", default=[], metavar=("X", "Y", "SIDE"),
        help="a crop, in pixels from the top left; repeatable; default: where the methods differ most",
    )  # fmt: skip
    parser.add_argument("--crops", type=int, default=2, help="how many crops are picked; default: 2")
    parser.add_argument("--side", type=int, help="their side in pixels; default: a sixth of the image")
    parser.add_argument("--score", help="the score in the captions, such as psnr_l; default: the first")
    parser.add_argument("--stops", type=float, default=0.0, help="brightens all HDR images alike; default: 0")
    settings = vars(parser.parse_args(arguments))
    may_replace = settings.pop("overwrite") or settings["out"] is None
    out = settings["out"] or settings["comparison"] / "figure"
    paths = [out] if out.suffix else [out.with_suffix(".png"), out.with_suffix(".pdf")]
    for path in paths:
        require(may_replace or not path.exists(), f"{path} exists: add --overwrite to replace it")

    from lightning_hdr.comparison.figure import figure

    figure(**settings)
    print(f"Figure: {', '.join(map(str, paths))}")
