"""The parts of `explore` that need ipywidgets."""
