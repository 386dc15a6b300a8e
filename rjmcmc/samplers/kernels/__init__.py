"""Proposals of fixed dimension on a Target, one method to a file. The caller accepts or rejects."""
