"""Streams a dataset into another format or chunking."""
