"""The table of a job's fields is true of the model, the records and the history."""

from jobmond.fields import FIELDS
from jobmond.history import file, lookup, store
from jobmond.model import Job, Run, Verdict
from jobmond.toolkit import runs

STORED = {field.name for field in FIELDS if field.is_stored}


def test_each_field_is_declared_as_sent_or_local_and_as_stored_or_not():
    assert [field.name for field in FIELDS] == list(Job._fields)


def test_a_run_and_its_table_have_exactly_the_stored_fields():
    assert set(Run._fields) == STORED | {"is_watched", "previous_end"}
    with file.in_memory() as history:
        columns = {
            name for (name,) in history.execute("SELECT name FROM pragma_table_info('runs')")
        }
    assert columns == {"backend", "origins", *Run._fields}


def test_each_stored_field_comes_back_from_the_history():
    special = {"state": "failed", "hosts": ("n1", "n2"), "verdicts": (Verdict("idle", "é"),)}
    values = {
        field.name: place if field.form in ("number", "signed", "duration", "size") else f"a{place}"
        for place, field in enumerate(FIELDS, 1)
        if field.is_stored
    }
    job = Job(**{**values, **special})
    with file.in_memory() as history:
        store.add_runs(history, "q", [runs.from_job(job)])
        [(_, run)] = lookup.with_id(history, job.id)
    assert runs.to_job(run) == job


def test_a_history_kept_from_ganglia_lacks_only_the_private_paths_and_makes_its_own_profiles():
    local = {field.name for field in FIELDS if field.form == "local"}
    assert STORED & local == {"work_dir", "error_file", "profile"}
