"""Converting what was read, and writing it to standard output or to a folder."""
