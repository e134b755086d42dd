"""The `lightning-hdr` command, as `python -m lightning_hdr`."""

from lightning_hdr.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
