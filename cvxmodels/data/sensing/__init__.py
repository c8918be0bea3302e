"""Linear maps, and systems of measurements."""
