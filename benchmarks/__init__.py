"""Timing scripts; not installed."""
