"""The recipe of the learned beam, from simulated scenes to the weights that pinna embeds."""
