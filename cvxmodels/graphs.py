"""Graphs, graph files, and the problems that convert to MAX-CUT."""

from cvxmodels.data.graphs.graph import Graph
from cvxmodels.data.graphs.graph_files import read_graph
from cvxmodels.hard.maxcut.binary import QUBO, Ising
from cvxmodels.models.maxcut.rounding import GUARANTEE, Rounding

__all__ = ["GUARANTEE", "QUBO", "Graph", "Ising", "Rounding", "read_graph"]
