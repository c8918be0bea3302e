"""The routes from a model to a solver or engine, their order, and the loop that certifies them."""
