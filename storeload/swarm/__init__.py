"""Everything that runs inside Locust."""
