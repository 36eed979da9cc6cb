"""A graph's matrices, and what follows from them with no training."""
