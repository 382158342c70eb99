"""Live responses: into Kafka through `Publisher` and the tap, and out through `Reader` and `serve`."""
