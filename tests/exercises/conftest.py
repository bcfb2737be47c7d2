import pytest

from bertviz_core.exercises.sandbox import Sandbox


@pytest.fixture(scope="package")
def sandbox():
    """One child for all tests, as /build keeps one from save to save."""
    with Sandbox() as sandbox:
        yield sandbox
