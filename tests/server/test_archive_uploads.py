"""Archives that are uploaded to the web page."""

import gzip

import pytest
from helpers import make_alternating_load

from loadahead.server import upload_worker

CSV = make_alternating_load(days=2).to_csv(index=False).encode()


@pytest.mark.parametrize(
    ("contents", "key", "expected_text"),
    [(CSV, "summary", "48"), (b"\n" * 2_000_000, "error", "load.gz inflates to more than")],
    ids=["table", "oversized"],
)
def test_upload_job_inflates_within_the_limit(tmp_path, contents, key, expected_text):
    (input_directory := tmp_path / upload_worker.INPUT_DIRECTORY).mkdir()
    (input_directory / "load.gz").write_bytes(gzip.compress(contents))
    settings = upload_worker.JobSettings(forecast=False).model_dump()
    status = upload_worker.run_upload_job(tmp_path, ["load.gz"], [], settings)
    assert expected_text in str(status[key])
