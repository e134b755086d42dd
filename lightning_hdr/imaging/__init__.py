"""Tensor maths with no learning. Images are channels-first and batched."""
