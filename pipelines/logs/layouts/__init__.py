"""How a file holds its content: as a capture, as JSON Lines, or as JSON documents."""
