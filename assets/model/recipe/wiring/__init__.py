"""Puts faults into recordings, and counts how many `pinna check` names and cures."""
