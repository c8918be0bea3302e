"""Semidefinite relaxations of MAX-CUT."""
