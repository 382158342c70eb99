"""The report over stored summaries, on DuckDB."""
