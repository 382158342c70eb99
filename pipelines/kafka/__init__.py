"""What every command that talks to Kafka shares: connecting, creating topics, reading them."""
