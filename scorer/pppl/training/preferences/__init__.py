"""Learning from preferences in three steps: adapt a generator, learn a reward, and tune the generator by it."""
