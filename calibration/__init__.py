"""Evidence that the samplers give the right answers, and that these tests could tell if they did not."""
