import pytest

import loadahead as la


@pytest.fixture
def read_text(tmp_path):
    """A function that saves text or bytes as load.csv, and reads it with the given options."""

    def write_and_read(contents, **options):
        path = tmp_path / "load.csv"
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return la.read(path, **options)

    return write_and_read
