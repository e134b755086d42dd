"""LightningDataModules; installed as `lightning_hdr.datamodules`."""
