"""Engines for MAX-CUT and its relaxations."""
