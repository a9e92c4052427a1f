from storeload.formats.hub.deeplake_import import import_deeplake
from tests.formats.conformance import Conformance


class HubConformance(Conformance):
    format = "hub"

    @staticmethod
    def write(path, arrays):
        with import_deeplake().empty(str(path), verbose=False) as dataset:
            for name, values in arrays.items():
                tensor = dataset.create_tensor(
                    name, dtype=values.dtype, max_chunk_size=20 * values[0].nbytes + 80, tiling_threshold=-1
                )
                for sample in values:
                    tensor.append(sample)
                assert tensor.chunk_engine.num_chunks > 3


class TestDirect(HubConformance):
    client = "direct"


class TestDirectOnTheFastTransport(TestDirect):
    transport = "fast"


class TestLibrary(HubConformance):
    client = "library"


class TestLibraryOnTheFastTransport(TestLibrary):
    transport = "fast"
