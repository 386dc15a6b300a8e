"""How the posterior is explored: moves, their adaptation, and a sampler for each kind of candidates."""
