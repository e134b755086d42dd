"""`export`: a checkpoint's network as a safetensors or an ONNX file."""

from pathlib import Path

from lightning_hdr.cli.batch import add_plugin_option, command_parser
from lightning_hdr.errors import InputError, naming, require
from lightning_hdr.inference.catalogue import weights_path


def run(command: str, arguments: list[str]) -> None:
    """Write the weights and what rebuilds their network, without the optimiser's state."""
    parser = command_parser(command)
    parser.add_argument(
        "checkpoint", help="a weights file, a shipped method, or a run's folder for its best checkpoint"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="ends in .safetensors or .onnx")
    add_plugin_option(parser)
    parser.add_argument("--half", action="store_true", help="store the kernels in float16, at half the size")
    parser.add_argument("--overwrite", action="store_true", help="replace the file if it is already there")
    options = parser.parse_args(arguments)
    source, out = weights_path(options.checkpoint), options.out
    require(out.suffix in (".safetensors", ".onnx"), f"{out}: must end in .safetensors or .onnx")
    require(out.suffix == ".safetensors" or not options.half, "--half is for safetensors; ONNX files are in float32")
    require(out.resolve() != source.resolve(), f"{out}: is the input")
    require(options.overwrite or not out.exists(), f"{out} exists: add --overwrite to replace it")

    from lightning_hdr.files.weights import write_weights
    from lightning_hdr.inference.loading import load_network, load_plugins, stored_weights

    if out.suffix == ".safetensors":
        write_weights(out, stored_weights(options.checkpoint), options.half)
        print(f"{source} -> {out}")
        return
    load_plugins(options.plugin)
    network = load_network(options.checkpoint)
    try:
        from lightning_hdr.export.onnx import write_onnx

        with naming(source):
            print(f"{source} -> {out}  onnxruntime agrees with torch to {write_onnx(out, network):.0e}")
    except ModuleNotFoundError as error:
        raise InputError(f'{error}: ONNX needs the "onnx" extra: pip install ".[onnx]"') from error
