"""Benchmarks: several gap-fillers on the same gaps, in many runs."""
