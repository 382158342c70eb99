"""Converting failed responses again: the summaries say which, and the raw topics still hold their bytes."""
