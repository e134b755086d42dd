"""Images, brackets, spike streams and weights on disk."""
