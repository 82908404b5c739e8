"""A file never gets a format other than the one that its ending promises."""

import pytest

from tests.support import jobmond


@pytest.mark.parametrize(
    ("words", "name", "remedy"),
    [
        (["report", "--demo"], "r.pdf", ".txt, .json, .csv, .html; a browser prints the .html"),
        (["report", "--demo", "--format=html"], "r.PDF", "makes no .pdf file"),
        (["report", "--demo"], "r.xlsx", "makes no .xlsx file"),
        (["topology", "--pid=1"], "r.csv", "choose from .txt, .json, .html"),
    ],
)
def test_an_ending_that_cannot_be_kept_is_refused(tmp_path, words, name, remedy):
    done = jobmond(*words, "-o", tmp_path / name)
    assert (done.returncode, remedy in done.stderr) == (2, True), done.stderr
    assert not (tmp_path / name).exists()
