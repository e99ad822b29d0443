"""The graphs, patterns and peers of the graph benchmarks."""
