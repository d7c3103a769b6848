"""The transports that come with Bothways. Kafka is with the hosts, which alone know it."""
