"""The one control loop, its limits, its supervisor, and the episodes run through it."""
