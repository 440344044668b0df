"""Simulated plants, the rigs made of them, and the firmware emulator."""
