"""The parts of each protocol's events that the decoders read. What is not named here is skipped unparsed."""
