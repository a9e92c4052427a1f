"""Load-tests Arrow IPC or Parquet files (needs the `arrow` extra).

locust -f locustfiles/arrow.py --headless                 # a sample dataset in the sandbox
locust -f locustfiles/arrow.py --headless -H s3://bucket/train.parquet
locust -f locustfiles/arrow.py                            # the web UI
"""

from storeload import ArrowUser


class Arrow(ArrowUser):
    """Reads one batch after another."""
