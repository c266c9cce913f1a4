"""Lattices, zones, paths, and points drawn in them."""
