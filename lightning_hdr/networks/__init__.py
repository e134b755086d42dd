"""Plain PyTorch networks, one per file."""
