"""Files and exports."""
