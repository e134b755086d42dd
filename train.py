"""The `lightning-hdr` command, run from a checkout."""

from lightning_hdr.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
