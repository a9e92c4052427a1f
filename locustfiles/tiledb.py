"""Load-tests a dense TileDB array (needs the `tiledb` extra).

locust -f locustfiles/tiledb.py --headless                 # a sample dataset in the sandbox
locust -f locustfiles/tiledb.py --headless -H s3://bucket/array
locust -f locustfiles/tiledb.py                            # the web UI
"""

from storeload import TileDBUser


class TileDB(TileDBUser):
    """Reads one batch after another."""
