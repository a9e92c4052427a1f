"""The summary of whichever record was stored."""

from storeload.report.comparison_sections import comparison_document
from storeload.report.document import Document
from storeload.report.result_sections import result_document
from storeload.report.sweep_sections import sweep_document
from storeload.results.comparison import Comparison
from storeload.results.stored import Stored
from storeload.results.sweep import Sweep


def summarise(record: Stored) -> Document:
    if isinstance(record, Comparison):
        return comparison_document(record)
    if isinstance(record, Sweep):
        return sweep_document(record)
    return result_document(record)
