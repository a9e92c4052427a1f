"""The fast transport: s3fs, gcsfs and fsspec's HTTP filesystem, with their GETs sent straight from the event loop."""
