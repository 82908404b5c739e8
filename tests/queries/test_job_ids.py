"""An id that somebody typed finds its job in each scheduler's notation."""

import pytest

from jobmond.model import Job
from jobmond.queries import job_ids
from jobmond.queries.job_rows import Row

LISTED = ["7_1", "7_[3-9%2]", "12.3", "12.[5-19:2]", "24[1]", "24[2-4]", "30"]


@pytest.mark.parametrize(
    ("asked", "found"),
    [
        ("7_5", ["7_[3-9%2]"]),
        ("12", ["12.3", "12.[5-19:2]"]),
        ("12.3", ["12.3"]),
        ("12.7", ["12.[5-19:2]"]),
        ("12.6", []),
        ("24[3]", ["24[2-4]"]),
        ("24[1].head", ["24[1]"]),
        ("30.10.0.0.1", ["30"]),
    ],
)
def test_an_id_finds_its_job_or_its_parts(asked, found):
    rows = [Row(None, Job(job_id, "queued")) for job_id in LISTED]
    named = job_ids.find(rows, asked)
    assert [row.job.id for row in named] == found
