"""What is believed: candidates, their priors and their likelihoods."""
