import pytest

from tests.pages.write.writers import KINDS, Writer


@pytest.fixture(scope="package")
def writers(tmp_path_factory):
    return {kind: Writer(tmp_path_factory.mktemp(kind), kind) for kind in KINDS}
