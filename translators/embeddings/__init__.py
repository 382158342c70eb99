"""Requests for embeddings: body -> reader -> canonical request -> writer -> body."""
