"""Measurements and plots behind `docs/experiments.md` that no command makes."""
