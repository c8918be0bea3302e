"""The vocabulary of every layer above: problems, certificates, solutions, and how they print."""
