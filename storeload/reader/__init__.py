"""The reader process: plain Python that serves batches to a Locust process."""
