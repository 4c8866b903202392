"""Finds what the documents and sources say, and estimates how likely it is to be right."""
