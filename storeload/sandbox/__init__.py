"""The embedded object server and its sample datasets."""
