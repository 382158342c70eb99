"""All that touches the world: files, Kafka, HTTP and the command line."""
