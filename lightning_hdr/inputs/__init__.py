"""Users' files and arrays to samples: frames, exposures, response, clipping and black levels."""
