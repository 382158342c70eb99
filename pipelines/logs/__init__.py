"""Captures and logs: `reading` turns files into exchanges, and `output` converts and writes them."""
