"""Lets a real robot learn by itself."""
