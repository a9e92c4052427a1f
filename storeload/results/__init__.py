"""What was measured: the result record and the arithmetic on it."""
