"""Gemini GenerateContent."""
