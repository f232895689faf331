"""`cpsim capacity`: how many guests fit, as the model finds it."""
