"""A report as people and programs read it: terminal tables, CSV and a page with charts."""
