"""From a URL to a metered fsspec filesystem."""
