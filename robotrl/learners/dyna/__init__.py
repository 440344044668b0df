"""`dyna-actor-critic`: a model fitted to the sensors, and a critic and an actor improved in it."""
