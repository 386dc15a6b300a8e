"""How the rows of `score` are filled. `one_run.py` takes the steps in order."""
