"""Mixed models whose group effects are integrated out, or transported from standard normal noise."""
