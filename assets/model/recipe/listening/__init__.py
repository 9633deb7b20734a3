"""Scenes on which to listen to the beam, and the scores of a pinna program on them."""
