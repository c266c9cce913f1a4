"""What all solvers share: eigensolvers, the error estimate, compression and the result."""
