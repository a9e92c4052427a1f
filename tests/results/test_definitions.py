import pytest

from storeload.results.definitions import changed_definitions

SOURCE = b"""import os

class Loader:
    @cached(1)
    async def read(self):
        def retry():
            return 1
        return retry()

    def close(self):
        pass

if os.name:
    def main():
        pass
"""


def changes(after, before=SOURCE):
    return [tuple(each.model_dump().values()) for each in changed_definitions(before, after)]


def test_a_change_counts_for_each_definition_around_it():
    assert changes(SOURCE.replace(b"return 1", b"return 2")) == [
        ("Loader", "class", "changed", 1, 9),
        ("Loader.read", "method", "changed", 1, 5),
        ("Loader.read.retry", "function", "changed", 1, 2),
    ]


def test_a_decorator_belongs_to_its_function():
    assert changes(SOURCE.replace(b"    @cached(1)\n", b""))[1] == ("Loader.read", "method", "changed", 1, 4)


def test_a_renamed_function_is_one_added_and_one_deleted():
    assert changes(SOURCE.replace(b"main", b"start")) == [
        ("start", "function", "added", 2, 2),
        ("main", "function", "deleted", 2, 2),
    ]


@pytest.mark.parametrize(
    "after", [b"import sys\n\n" + SOURCE, SOURCE.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf" + SOURCE]
)
def test_moving_code_or_saving_it_differently_changes_no_definition(after):
    assert changes(after) == []


def test_a_change_in_the_first_of_two_definitions_with_one_name_is_seen():
    twice = b"def f():\n    return 1\ndef f():\n    return 2\n"
    assert changes(twice.replace(b"1", b"0"), twice) == [("f", "function", "changed", 1, 4)]


@pytest.mark.parametrize("after", [b"def broken(:", b"\0", b"x = '\xff'", b"x = " + b"-" * 100_000 + b"1"], ids=len)
def test_any_source_that_does_not_parse_is_a_syntax_error(after):
    with pytest.raises(SyntaxError):
        changes(after)
