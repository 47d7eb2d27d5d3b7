import pytest

from tdcheck.load.notebooks import without_magics


@pytest.mark.parametrize(
    ("magic", "module"),
    [
        ("%run bins.ipynb", "bins"),
        ("%run -i ../shared/bins.py 3", "bins"),
        ('%run "./2 bins.ipynb"', "_2"),
    ],
)
def test_a_file_that_is_run_may_define_any_name(magic, module):
    assert without_magics(magic)[0].startswith(f"from {module}")
