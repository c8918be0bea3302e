"""Lasserre's relaxations and the proof of their bounds."""
