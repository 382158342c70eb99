"""Convert LLM traffic between provider protocols."""
