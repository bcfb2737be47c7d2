import pytest

from bertviz_core.server import upload_store
from bertviz_core.server.identity import OWNER, Caller
from bertviz_core.text.files import MAX_BYTES, FileError
from bertviz_core.ui.widgets.uploads import with_file


def test_the_cache_knows_files_by_their_names_and_content():
    def fingerprint(files):
        return upload_store.put(Caller(OWNER), tuple(files))

    sets = [[("a", b"xy")], [("a", b"xz")], [("b", b"xy")], [("ax", b"y")], [("a", b"x"), ("", b"y")]]
    assert len(set(map(fingerprint, sets))) == len(sets)
    assert fingerprint([("a", bytes(bytearray(b"xy")))]) == fingerprint(sets[0])


def test_a_name_stands_for_one_content_and_the_files_stay_within_the_limit():
    files = with_file([], "a.txt", b"one")
    assert with_file(files, "a.txt", b"one") == files
    assert with_file(files, "a.txt", b"two") == [("a.txt", b"one"), ("a (2).txt", b"two")]
    with pytest.raises(FileError, match="20 MB"):
        with_file(files, "b.txt", bytes(MAX_BYTES))
