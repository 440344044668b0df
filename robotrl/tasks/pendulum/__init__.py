"""Tasks for a pole on a cart, on a rotary arm, or on a motor of its own."""
