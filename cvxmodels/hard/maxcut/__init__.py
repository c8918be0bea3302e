"""MAX-CUT itself: cuts from below, relaxations and search from above."""
