"""`sample`, `score`, `summary` and `predict`: the only place where the other parts meet."""
