"""Users' models with an unknown number of repeated components."""
