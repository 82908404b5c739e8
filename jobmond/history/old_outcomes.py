"""Before format 3, a run that a node's failure or a preemption ended was stored as failed or
cancelled. These pieces of SQL tell the cause from the scheduler's words in its row."""

from __future__ import annotations

from jobmond.polling.bundled import NODE_FAILURE_CODES

FIRST_FORMAT_WITH_CAUSES = 3
_CAUSE = """CASE
    WHEN outcome IS NULL OR outcome NOT IN ('failed', 'cancelled') THEN NULL
    WHEN scheduler_state IN ('NODE_FAIL', 'BOOT_FAIL', 'failed 19', 'failed 21')
        OR backend = '{backend}' AND exit_code IN {codes}
        OR {reason} GLOB 'TERM_ZOMBIE*' THEN 'node_failure'
    WHEN scheduler_state = 'PREEMPTED' OR {reason} GLOB 'TERM_PREEMPT*'
        OR {reason} GLOB 'TERM_RC*' THEN 'preempted'
END"""


def corrections(has_reason: bool = True) -> dict[str, str]:
    """A formula for each column that may be wrong. Format 1 keeps no reason."""
    backend, codes = NODE_FAILURE_CODES
    cause = _CAUSE.format(backend=backend, codes=codes, reason="reason" if has_reason else "NULL")
    return {
        "outcome": f"coalesce({cause}, outcome)",
        "exit_code": f"CASE WHEN exit_code < 0 OR {cause} IS NULL THEN exit_code END",
        "signal": f"CASE WHEN {cause} IS NULL THEN signal END",
    }


def update() -> str:
    """The statement that corrects the rows. It reads the table once, and writes only those."""
    formulas = corrections()
    changes = ", ".join(f"{column} = {formula}" for column, formula in formulas.items())
    return f"UPDATE runs SET {changes} WHERE outcome <> {formulas['outcome']}"
