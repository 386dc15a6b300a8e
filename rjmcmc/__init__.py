"""Which model do the data support? Reversible-jump MCMC and model comparison."""

__version__ = "0.1.0"
