"""Run a method, by name or from a checkpoint, without Lightning."""
