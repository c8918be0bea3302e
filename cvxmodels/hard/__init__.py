"""Problems that are not convex, bracketed between a feasible point and a relaxation or a search."""
