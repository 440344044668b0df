"""Transitions in, policy out."""
