"""Lightning callbacks; installed as `lightning_hdr.callbacks`."""
