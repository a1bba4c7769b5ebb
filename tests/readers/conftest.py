import pytest


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Writes a text as it is, and gives its path."""
    folder = tmp_path_factory.mktemp("readers")

    def saved(text, name="file"):
        (folder / name).write_bytes(text.encode())
        return folder / name

    return saved
