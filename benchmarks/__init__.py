"""Each module is one command, `python -m benchmarks.NAME`, that prints its figures."""
