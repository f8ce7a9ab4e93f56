"""Foreign clients against a real broker. See ../README.md."""
