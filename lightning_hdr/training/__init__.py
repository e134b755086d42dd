"""From configs to a Trainer, and a run's folder."""
