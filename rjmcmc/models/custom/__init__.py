"""Users' own models: plain Python functions with priors."""
