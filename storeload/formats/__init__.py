"""From a filesystem to a dataset, and back."""
