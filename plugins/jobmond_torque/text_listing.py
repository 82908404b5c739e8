"""The text of `qstat -f` and `pbsnodes -a`, in Torque and PBS Pro.

Long values are folded as newline and tab. A value may also hold raw newlines, blank lines, and
lines that look like attributes, so only a line at the attributes' own indent begins one.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jobmond.backend import Answer
from jobmond.toolkit.listing import cut_off, is_truncated, nonsense

FULL_LINE = 55  # characters; a shorter line was not folded

_JOB = re.compile(
    r"^[ \t]*Job Id:[ \t]{0,9}\S{1,300}(?:\s{1,99}\w+ =|\s{0,99}\w{0,40}\Z)", re.M | re.I
)
_JOB_LINE = re.compile(r"([ \t]*)Job Id:[ \t]*(\S+)\s*", re.I)
_ATTRIBUTE = re.compile(r"([ \t]*)([A-Za-z_][\w.-]*) =(?: (.*))?")
_NODE = re.compile(r"^[ \t]*[\w.\[\]-]+[ \t]*\n\s{0,99}(?:state|Mom|Host) = ", re.M)
_NODE_LINE = re.compile(r"[ \t]*([\w.\[\]-]+)\s*")
_FOLD = r"(?:\n[ \t]+)?"  # which may stand between any two characters
_SERVERS_VARIABLES = re.compile(
    _FOLD.join(",PBS_O_QUEUE=") + r"[\w.\s-]{1,80}" + _FOLD.join(",PBS_O_HOST=")
)

SECRETS = ("Variable_List", "submit_args", "Submit_arguments", "argument_list")
_AFTER_SECRETS = re.compile(
    r"(Resource_List|resources_used|req_information|Walltime)\..*|(array|job|exec|queue)_\w+|queue"
    r"|[cmqes]time|obittime|(start|comp)_time|[Ee]xit_status|e(user|group)|comment|project|depend"
    r"|Account_Name|Priority|Job_(Name|Owner)|fault_tolerant|submit_host|request_version"
    r"|(run|start)_count|init_work_dir|history_timestamp"
)
# These come late in a record. If any whole job of a listing has one of them, all do.
_USUAL = (
    "job_state", "queue", "Rerunable", "fault_tolerant", "submit_host", "request_version",
    "project",
)  # fmt: skip
_LATE = {"etime", "euser", "comment", "project", "fault_tolerant", "submit_host", *SECRETS[1:]}


class _Line(NamedTuple):
    text: str
    key: str  # of the attribute that it begins or continues
    value: str | None = None  # if it begins one


def recognise(text: str) -> Sequence[str]:
    jobs = any(not text.endswith("\\\n", 0, match.start()) for match in _JOB.finditer(text))
    nodes = _NODE.search(text) and re.search(r"^[ \t]*(np|ntype|pcpus|Mom) = ", text, re.M)
    return [kind for kind, is_there in (("jobs-text", jobs), ("nodes-text", nodes)) if is_there]


def job_records(answer: Answer) -> list[dict[str, str]]:
    text = answer.text()
    records: list[dict[str, str]] = []
    previous = ""
    folding = None  # the key whose value a folded line would continue
    for line, key, value in _lines(text):
        if key == "Job_Id" and value:
            records.append({})
        if value is not None and records:
            # An attribute's second appearance is a line of some user's text.
            folding = None if key in records[-1] or key in SECRETS else key
            records[-1].setdefault(key, value)
        elif folding and line.startswith(("\t", "    ")):
            records[-1][folding] += line[1:] if line[0] == "\t" else line.lstrip()
        elif folding and len(previous) >= FULL_LINE:  # a paste has lost the tab, or was wrapped
            records[-1][folding] += line
        elif line.strip():
            folding = None
        previous = line
    if not records and text.strip():
        raise nonsense(answer.origin, text)
    if records and not re.search(r"\n[ \t]*\n\Z", text[-200:]) and _is_cut_off(records):
        raise cut_off(answer.origin)
    return [{key: _tidy(key, value) for key, value in record.items()} for record in records]


def _tidy(key: str, value: str) -> str:
    """A terminal may pad a line with blanks, which a fold then puts inside the value."""
    has_no_blanks = key.startswith("exec_") or key.endswith((".nodes", ".select"))
    return value.replace(" ", "") if has_no_blanks else value.strip()


def _is_cut_off(records: Sequence[dict[str, str]]) -> bool:
    last = records[-1]
    ends_early = "Checkpoint" in last and not _LATE & last.keys()
    return "job_state" not in last or ends_early or is_truncated(records, _USUAL)


def without_secrets(text: str) -> str:
    """Drops lines from a secret to the next known attribute: a variable can imitate others."""
    kept: list[str] = []
    secret = False
    for line, key, value in _lines(text):
        if value is not None and key in SECRETS:
            secret = True
        elif value is not None and secret:
            secret = key != "Job_Id" and not _AFTER_SECRETS.fullmatch(key)
        if key == "Job_Id" and kept and kept[-1]:
            kept.append("")
        if not secret:
            kept.append(line)
    return "\n".join(kept) + "\n\n"


def _lines(text: str) -> Iterator[_Line]:
    lines = text.split("\n")
    key, indent = "", None
    environment_ends = -1
    for index, line in enumerate(lines):
        if index <= environment_ends:
            yield _Line(line, key)
            continue
        # Torque marks a newline inside the environment with a backslash.
        escaped = key == "Variable_List" and lines[index - 1].endswith("\\")
        if not escaped and (attribute := _ATTRIBUTE.fullmatch(line)) and key:
            indent = attribute[1] if indent is None else indent
            if attribute[1] == indent:
                key = attribute[2]
                if key == "Variable_List":
                    environment_ends = _end_of_environment(lines, index)
                yield _Line(line, key, attribute[3] or "")
                continue
        if not escaped and (job := _JOB_LINE.fullmatch(line)) and _opens_job(lines, index, key):
            key, indent = "Job_Id", None
            yield _Line(line, key, job[2])
        else:
            yield _Line(line, key)


def _end_of_environment(lines: Sequence[str], start: int) -> int:
    """The index of the line with the variables that PBS Pro's server adds last, or else `start`.

    Whatever stands before them is the user's text, however much it looks like another job.
    """
    end = start + 1
    while end < len(lines) and "Variable_List =" not in lines[end]:
        end += 1
    text = "\n".join(lines[start:end])
    endings = [match.end() for match in _SERVERS_VARIABLES.finditer(text)]
    return start + text.count("\n", 0, max(endings, default=0))


def _opens_job(lines: Sequence[str], index: int, key: str) -> bool:
    """In a user's own text, "Job Id:" counts only if Job_Name follows, as in a real record."""
    following = "".join(lines[index + 1 : index + 3]).lstrip()
    return key not in SECRETS or following.startswith("Job_Name =") or not following


def node_records(answer: Answer) -> list[dict[str, str]]:
    text = answer.text()
    records: list[dict[str, str]] = []
    name, inside = None, False
    for line in text.split("\n"):
        if attribute := _ATTRIBUTE.fullmatch(line):
            if name and attribute[2] in ("state", "Mom", "Host"):
                records.append({"name": name})
                name, inside = None, True
            if inside:
                records[-1].setdefault(attribute[2], (attribute[3] or "").strip())
        elif heading := _NODE_LINE.fullmatch(line):
            name = heading[1]
        elif _JOB_LINE.fullmatch(line):
            name, inside = None, False
    if not records and text.strip():
        raise nonsense(answer.origin, text)
    usual = ("state", "np", "ntype", "mom_manager_port", "sharing")
    if records and not text.endswith("\n\n") and is_truncated(records, usual):
        raise cut_off(answer.origin)
    return records
