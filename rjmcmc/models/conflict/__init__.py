"""Whether the priors that a user set conflict with the data."""
