import pytest

from cpbase.errors import InputError


@pytest.fixture
def write(tmp_path):
    """`write(content, name)` makes a file. The default name gives no hint of its kind."""

    def write_file(content, name="input"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture
def refusal():
    """`refusal(function, *arguments)` gives the message of the InputError that it must raise."""

    def call(function, *arguments, **options):
        with pytest.raises(InputError) as caught:
            function(*arguments, **options)
        return str(caught.value)

    return call


@pytest.fixture(autouse=True)
def private_data(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
