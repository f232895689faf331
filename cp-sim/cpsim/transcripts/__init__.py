"""`cpsim import`: from what people paste of a real system to an experiment."""
