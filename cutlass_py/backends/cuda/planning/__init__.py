"""Chooses a kernel, and the passes around it. Pure functions, which need no GPU."""
