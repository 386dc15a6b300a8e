import pytest

from rjmcmc.tables import read_table


@pytest.fixture
def read(tmp_path):
    def save_and_read(text, encoding="utf-8", **options):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode(encoding))
        return read_table(path, **options)

    return save_and_read
