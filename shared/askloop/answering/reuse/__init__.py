"""Answers that exist already: pins and the cache."""
