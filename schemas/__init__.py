"""Data alone: protocols, canonical events and requests, wire shapes, published records and settings."""
