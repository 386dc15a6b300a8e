"""Adapting a proposal to a target before the chains start."""
