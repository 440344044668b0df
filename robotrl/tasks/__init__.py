"""What to achieve: state, reward, the end of an episode, and the way back to the start."""
