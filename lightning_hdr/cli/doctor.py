"""`doctor`: check that training and the shipped models work on this machine's devices."""

from lightning_hdr.cli.batch import command_parser
from lightning_hdr.errors import require

NETWORKS = ("unmodnet", "attendense", "jumpnet", "flowmerge")


def run(command: str, arguments: list[str]) -> int:
    """Print the versions, the devices and a line per check; the status is 1 if any check fails."""
    parser = command_parser(command)
    parser.allow_abbrev = False
    parser.epilog = "Other options, such as --model.compile true, go to the runs that are checked."
    parser.add_argument("--networks", nargs="+", choices=NETWORKS, default=NETWORKS, help="default: all four")
    parser.add_argument("--steps", type=int, default=6, help="training steps of each run; default: 6")
    options, extra = parser.parse_known_args(arguments)
    require(options.steps > 0, "--steps must be positive")

    from lightning_hdr.training.checks import check_model, check_training, describe_machine

    print(*describe_machine(), sep="\n", flush=True)
    failed = 0
    for name in options.networks:
        for passed, finding in (check_training(name, options.steps, extra), check_model(name)):
            print(f"{'ok    ' if passed else 'FAILED'} {name}: {finding}", flush=True)
            failed += not passed
    print(f"Failed checks: {failed}")
    return int(failed > 0)
