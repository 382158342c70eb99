"""What the request readers and writers of all protocols share: tables, checks and base classes."""
