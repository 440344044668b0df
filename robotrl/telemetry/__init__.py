"""The ZeroMQ stream."""
