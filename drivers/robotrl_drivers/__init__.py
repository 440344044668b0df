"""Rigs made of real hardware."""
