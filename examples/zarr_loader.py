"""A team's own loading code, as storeload runs it: `--client examples/zarr_loader.py:Loader`."""

import zarr


class Loader:
    def __init__(self, fs, path):
        """Called once for each user, outside the timing. Whatever is read through `fs` is counted."""
        node = zarr.open(fs.get_mapper(path), mode="r")
        self.arrays = dict(node.arrays()) if isinstance(node, zarr.Group) else {"data": node}

    def __len__(self):
        return min(array.shape[0] for array in self.arrays.values())

    def read(self, indices):
        """One batch, on a thread of its own: an array, a list of samples, or a dict of those."""
        return {name: array.oindex[indices] for name, array in self.arrays.items()}
