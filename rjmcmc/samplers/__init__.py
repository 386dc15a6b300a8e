"""How the posterior is explored: moves, and the driver that runs chains of them."""
