"""The neural basis, for one crystal or a family."""
