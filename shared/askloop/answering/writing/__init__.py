"""Turns evidence into an answer: written by the chat model, or extracted."""
