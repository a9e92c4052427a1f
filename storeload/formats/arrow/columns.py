"""Names the arrays of a schema, and settles how each is decoded."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from storeload.errors import InputError, suggestion
from storeload.formats.arrow.cells import cell_decoder, declared_dtype
from storeload.formats.arrow.decoders import (
    BadCell,
    Decoder,
    Unsupported,
    decoder_for,
    is_binary,
    is_list,
    plain,
    plain_type,
)
from storeload.formats.arrow.tensors import flat_tensors, is_tensor, tensor_decoder
from storeload.formats.dataset import Values
from storeload.scenario.model import Encoding


@dataclass(frozen=True)
class Column:
    position: int
    """Of its top-level field."""
    path: tuple[int, ...]
    """From there down through structs."""
    decoder: Decoder
    encoding: str | None

    def decode(self, array: pa.Array) -> Values:
        for child in self.path:
            # Unlike `field`, `flatten` hands the struct's own nulls down.
            array = plain(array).flatten()[child]
        return self.decoder.decode(array)


def _fields(parent: pa.Schema | pa.StructType, prefix: str) -> Iterator[tuple[str, tuple[int, ...], pa.Field]]:
    for position, field in enumerate(parent):
        kind = plain_type(field.type)
        if pa.types.is_struct(kind) and kind.num_fields and not is_tensor(field):
            for name, path, leaf in _fields(kind, f"{prefix}{field.name}/"):
                yield name, (position, *path), leaf
        else:
            yield prefix + field.name, (position,), field


def _declared(name: str, field: pa.Field, encoding: Encoding) -> Decoder:
    kind, dtype = plain_type(field.type), declared_dtype(name, encoding)
    if is_list(kind) and encoding.kind == "raw" and encoding.shape is not None:
        decoder = flat_tensors(kind, encoding.shape)
        if dtype is not None and dtype.name != decoder.dtype:
            raise InputError(f"{name!r} holds {decoder.dtype}, not {encoding.dtype}. Correct its encoding")
        return decoder
    if not (is_binary(kind) or pa.types.is_fixed_size_binary(kind)):
        raise InputError(f"{name!r} has an encoding, but it is {kind}, not binary. Remove it from encodings")
    decode_cell = cell_decoder(name, encoding)
    shape = None if encoding.shape is None else tuple(encoding.shape)

    def decode(array: pa.Array) -> Values:
        samples = []
        for position, cell in enumerate(plain(array).to_pylist()):
            if cell is None:
                raise BadCell(position, "it is null")
            try:
                samples.append(decode_cell(cell))
            except ValueError as error:
                raise BadCell(position, f"not the declared {encoding.kind}: {error}") from error
        return list(samples) if shape is None else np.stack(samples)

    return Decoder("" if dtype is None else dtype.name, shape, decode)


def columns_of(schema: pa.Schema, encodings: Mapping[str, Encoding]) -> dict[str, Column | str]:
    """Each array by its name, or the reason why it cannot be read."""
    columns: dict[str, Column | str] = {}
    for given, (position, *path), field in _fields(schema, ""):
        name, repeat = given, 1
        while name in columns:
            name = f"{given}#{(repeat := repeat + 1)}"
        try:
            if encoding := encodings.get(name):
                columns[name] = Column(position, tuple(path), _declared(name, field, encoding), encoding.kind)
            else:
                decoder = tensor_decoder(field) if is_tensor(field) else decoder_for(field.type)
                columns[name] = Column(position, tuple(path), decoder, None)
        except Unsupported as error:
            columns[name] = str(error)
    for name in encodings:
        if name not in columns:
            raise InputError(f"encodings names {name!r}, and there is no such column.{suggestion(name, columns)}")
    return columns
