"""Direct policy search: try parameters for an episode, hear the score."""
