"""What sweeps, reports and checks share: reading results, and their statistics."""
