"""Pure translation, with no I/O, clock or randomness."""
