"""Load-tests a Hub or Deep Lake 3 dataset.

locust -f locustfiles/hub.py --headless                 # a sample dataset in the sandbox
locust -f locustfiles/hub.py --headless -H s3://bucket/dataset
locust -f locustfiles/hub.py                            # the web UI
"""

from storeload import HubUser


class Hub(HubUser):
    """Reads one batch after another."""
