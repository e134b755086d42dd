"""LightningModules: a base class per task and a loss per network."""
