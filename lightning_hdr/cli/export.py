"""`export`: a checkpoint's network as a safetensors file."""

from pathlib import Path

from lightning_hdr.cli.batch import command_parser
from lightning_hdr.errors import require
from lightning_hdr.inference.catalogue import weights_path


def run(command: str, arguments: list[str]) -> None:
    """Write the weights and what rebuilds their network, without the optimiser's state."""
    parser = command_parser(command)
    parser.add_argument("checkpoint", help="a .ckpt file, or a run's folder for its best checkpoint")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="ends in .safetensors")
    parser.add_argument("--half", action="store_true", help="store the kernels in float16, at half the size")
    parser.add_argument("--overwrite", action="store_true", help="replace the file if it is already there")
    options = parser.parse_args(arguments)
    source, out = weights_path(options.checkpoint), options.out
    require(out.suffix == ".safetensors", f"{out}: must end in .safetensors")
    require(out.resolve() != source.resolve(), f"{out}: is the input")
    require(options.overwrite or not out.exists(), f"{out} exists: add --overwrite to replace it")

    from lightning_hdr.files.weights import read_weights, write_weights

    write_weights(out, read_weights(source), options.half)
    print(out)
