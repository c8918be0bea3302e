"""Side-by-side timings against other tools. Run `python -m benchmarks --help`."""
