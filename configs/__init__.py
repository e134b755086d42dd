"""Shipped YAML files; installed as `lightning_hdr.configs`."""
