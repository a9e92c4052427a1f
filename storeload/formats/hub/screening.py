"""What deeplake leaves unchecked in a chunk.

It would shorten text that is cut off, give zeros for images that are, and allocate whatever a chunk claims.
"""

from storeload.formats.hub import limits
from storeload.formats.hub.catalogue import Tensor
from storeload.formats.hub.codecs import claimed_lz4_size
from storeload.formats.hub.damage import require
from storeload.formats.hub.header import Header


def screen_chunk(tensor: Tensor, key: str, data: bytes) -> None:
    """Raises `ValueError` for a whole chunk that deeplake must not see."""
    header, meta = Header.parse(data), tensor.meta
    payload = memoryview(data)[header.size :]
    if not header.spans.samples:
        hollow = header.shaped_samples and not header.dimensions.all(axis=1).any()
        require(payload or hollow or key in tensor.tile_keys, "the payload is absent")
    if meta.sample_compression or not meta.chunk_compression:
        require(header.spans.end <= len(payload), "the payload is cut short")
    elif meta.chunk_compression == "lz4" and header.spans.samples:
        claimed, listed = claimed_lz4_size(payload), header.spans.end
        require(claimed in (None, listed), f"the LZ4 block claims {claimed or 0:,} bytes, where {listed:,} belong")
    elif meta.chunk_compression != "lz4":
        require(header.shaped_samples <= limits.IMAGES_IN_A_CHUNK, "it claims an absurd number of images")
