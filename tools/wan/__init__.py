"""A slow link on loopback, and what brokers deliver over it."""
