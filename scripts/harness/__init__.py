"""Throwaway PostgreSQL installations and clusters for the tests, the demo and the benchmarks."""
