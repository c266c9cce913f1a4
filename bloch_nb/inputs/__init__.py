"""Checks on what users type, and the limits on its size."""
