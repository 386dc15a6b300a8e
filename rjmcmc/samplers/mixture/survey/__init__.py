"""Pilot runs that find every size's evidence, so that one that is never visited still has a Bayes factor."""
