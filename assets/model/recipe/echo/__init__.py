"""Scenes and a scorer for echo cancelling."""
