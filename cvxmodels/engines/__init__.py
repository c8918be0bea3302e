"""Algorithms that exploit structure. Arrays in, arrays out: they know no model."""
