"""Load-tests a Zarr array or group.

locust -f locustfiles/zarr.py --headless                 # a sample dataset in the sandbox
locust -f locustfiles/zarr.py --headless -H gs://bucket/data.zarr
locust -f locustfiles/zarr.py                            # the web UI
"""

from storeload import ZarrUser


class Zarr(ZarrUser):
    """Reads one batch after another."""
