"""The two-network PINN."""
