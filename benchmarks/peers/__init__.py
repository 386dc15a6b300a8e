"""The peers' side of each race. It runs in their own environments, so it imports nothing from rjmcmc."""
