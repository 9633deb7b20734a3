"""From Debian's audio packages to the weights that pinna embeds."""
