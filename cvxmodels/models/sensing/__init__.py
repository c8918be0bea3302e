"""Models that recover x from the measurements Ax = b."""
