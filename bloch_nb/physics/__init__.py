"""What follows from the bands: observables and inverse design."""
