"""Walk fast and straight on four legs."""
