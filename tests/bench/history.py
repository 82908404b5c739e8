"""The history's size and speed, with a million runs in each month, or in a year; of 5,000 users.

.venv/bin/python -m tests.bench.history [--millions N...]
"""

import argparse
import contextlib
import io
import os
import random
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from jobmond.cli import main
from tests.bench.polls import row
from tests.bench.workload import WORDS, varied

MONTH = 30 * 86400
END = int(time.time()) // 86400 * 86400 - 86400
LISTED = 100_000
REPORTS = (
    "--by=user", "--by=account,user", "--by=size,queue", "--by=day", "--by=account,month",
    "--by=user,size", "--by=user,month", "--by=month --user=user7", "--state=completed",
    "--host=n007", "--format=html", "--one-page", "--since=30d --wasteful",
    "--by=account,day", "--by=account,day --state=completed", "--by=user,month --format=csv",
    "--by=user,month --format=html", "--host=n[000-449]", "--wasteful",
)  # fmt: skip
SACCT = (
    "JobID|JobIDRaw|User|Account|Partition|State|ExitCode|Submit|Eligible|Start|End|ElapsedRaw|"
    "TimelimitRaw|AllocTRES|TotalCPU|TRESUsageInTot|NodeList|WorkDir|JobName\n"
)


def runs(number, days=30):
    """A million of them take so many days."""
    chance = random.Random(number)
    for place in range(number):
        name, nodes, cores, memory, minutes = varied(chance)
        user, first = int(5000 * chance.random() ** 3), chance.randrange(900)
        end = END - (number - place) * days * 86400 // 10**6
        seconds = int(60 * minutes * chance.random() ** 4) + 1
        yield {
            "id": 1000 + place,
            "user": f"user{user}",
            "account": f"project{user % 60}",
            "queue": WORDS[(user + chance.randrange(2)) % 6],
            "code": int(chance.random() < 0.1),
            "submit": end - seconds - int(40_000 * chance.random() ** 3),
            "start": end - seconds,
            "end": end,
            "seconds": seconds,
            "minutes": minutes,
            "nodes": nodes,
            "cores": nodes * cores,
            "memory": nodes * memory,
            "cpu": int(seconds * nodes * cores * chance.random()),
            "hosts": f"n[{first:03}-{first + nodes - 1:03}]" if nodes > 1 else f"n{first:03}",
            "slots": "+".join(f"n{first + offset:03}/0-{cores - 1}" for offset in range(nodes)),
            "folder": f"/scratch/user{user}/{name[:9]}",
            "name": name,
        }


def stamp(epoch, form="%Y-%m-%dT%H:%M:%S"):
    return time.strftime(form, time.localtime(epoch))


def clock(seconds):
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def words(run):
    times = {f"{key}_at": stamp(run[key]) for key in ("submit", "start", "end")}
    is_held = run["submit"] % 7 == 0
    times["eligible_at"] = stamp((run["submit"] + run["start"]) // 2 if is_held else run["submit"])
    state = "FAILED" if run["code"] else "COMPLETED"
    tres = "billing={cores},cpu={cores},mem={memory}M,node={nodes}".format_map(run)
    return {**run, **times, "state": state, "tres": tres, "used": clock(run["cpu"])}


def sacct(run):
    """The job, and its batch step."""
    middle = "{state}|{code}:0|{submit_at}|{eligible_at}|{start_at}|{end_at}|{seconds}"
    return (
        f"{{id}}|{{id}}|{{user}}|{{account}}|{{queue}}|{middle}|"
        "{minutes}|{tres}|{used}||{hosts}|{folder}|{name}\n"
        f"{{id}}.batch|{{id}}.batch||{{account}}||{middle}|"
        "|{tres}|{used}|cpu={used},mem={cpu}K|{hosts}||batch\n"
    ).format_map(words(run))


def jobcomp(run):
    return (
        "JobId={id} UserId={user}(1000) GroupId=users(100) Name={name} JobState={state} "
        "Partition={queue} TimeLimit={minutes} StartTime={start_at} EndTime={end_at} "
        "NodeList={hosts} NodeCnt={nodes} ProcCnt={cores} WorkDir={folder} ReservationName= "
        "Tres={tres} Account={account} QOS=normal WcKey= Cluster=lab SubmitTime={submit_at} "
        "EligibleTime={submit_at} DerivedExitCode=0:0 ExitCode={code}:0 \n"
    ).format_map(words(run))


def torque(run):
    return (
        "{at};E;{id}.head;user={user} group=users account={account} jobname={name} queue={queue} "
        "ctime={submit} qtime={submit} etime={submit} start={start} owner={user}@head "
        "exec_host={slots} Resource_List.mem={memory}mb Resource_List.walltime={limit} "
        "session=4711 end={end} Exit_status={code} resources_used.cput={used} "
        "resources_used.mem={cpu}kb resources_used.walltime={wall}\n"
    ).format(
        **run,
        at=stamp(run["end"], "%m/%d/%Y %H:%M:%S"),
        limit=clock(60 * run["minutes"]),
        used=clock(run["cpu"]),
        wall=clock(run["seconds"]),
    )


def cost(*words):
    """A command's first lines of output, its seconds, its CPU seconds, and its peak memory in MB.

    Of a command with two processes, the memory is that of the larger.
    """
    command, began = [sys.executable, "-m", "jobmond", *words], time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        told = child.stdout.read(1000).decode(errors="replace")
        while child.stdout.read(1 << 16):  # a child's peak starts at this process's
            pass
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, words
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return told, time.monotonic() - began, cpu_seconds, usage.ru_maxrss * 1024 / 1e6


def lists(history, number):
    for flags in (["--format=table"], ["--sort=name"], ["--format=json"], ["--format=csv"]):
        _, seconds, _, megabytes = cost(
            "jobs", "--since=30d", "--history", history, "-c", os.devnull, *flags
        )
        row(
            f"{number:,}",
            f"jobs --since 30d {flags[0]}",
            f"{seconds:.1f} s, {megabytes:.0f} MB",
        )


def imported(folder, line_of, number, days=30):
    """Prints the import's row, and returns the history's path."""
    source, history = folder / "accounting", folder / f"{line_of.__name__}-{number}.sqlite"
    history.unlink(missing_ok=True)
    with source.open("w") as file:
        file.write(SACCT if line_of is sacct else "")
        file.writelines(map(line_of, runs(number, days)))
    (folder / "unbounded.conf").write_text("HISTORY_MAX_MB: 100000\n")
    told, seconds, cpu_seconds, megabytes = cost(
        "import", source, "--history", history, "-c", folder / "unbounded.conf"
    )
    assert f"{number:,} runs, {number:,} of them new" in told, told
    source.unlink()
    row(
        f"{number:,}",
        f"import of {line_of.__name__}",
        f"{number / seconds:,.0f} runs a second, {number / cpu_seconds:,.0f} a CPU second, "
        f"{megabytes:.0f} MB, {history.stat().st_size / number:.0f} bytes a run",
    )
    return history


def reports(history, number):
    """With the interpreter's start-up."""
    for flags in REPORTS:
        _, seconds, _, megabytes = cost(
            "report", "--history", history, "-c", os.devnull, *flags.split()
        )
        row(f"{number:,}", f"report {flags}", f"{seconds:.1f} s, {megabytes:.0f} MB")


def seconds_of(work):
    def once():
        began = time.perf_counter()
        with contextlib.redirect_stdout(io.StringIO()):
            assert not work()
        return time.perf_counter() - began

    return statistics.median(once() for _ in range(7))


def queries(history, number):
    """In this process, so without the interpreter's start-up."""
    since, settings = END - MONTH, history.with_name("jobmond.conf")
    settings.write_text(f"HISTORY_FILE: {history}\n")
    os.environ["PATH"] = ""  # so that `jobs` finds no scheduler to ask first

    def bare_sum():
        with contextlib.closing(sqlite3.connect(history)) as connection:
            query = "SELECT sum(cores * run_seconds) FROM runs WHERE end_time BETWEEN ? AND ?"
            connection.execute(query, [since, END]).fetchall()

    def command(*words):
        return seconds_of(lambda: main([*map(str, words), "-c", str(settings)]))

    bare, report = seconds_of(bare_sum), command("report", "--since", stamp(since))
    ratio = f"{report:.2f} s, {report / bare:.1f} times a bare SQL sum"
    row(f"{number:,}", "report of the last million", ratio)
    row(f"{number:,}", "jobs ID", f"{1000 * command('jobs', 1000 + number // 2):.1f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=float, nargs="+", default=[1, 10])
    sizes = [int(millions * 10**6) for millions in parser.parse_args().millions]
    row("runs", "what", "result")
    row(*["---"] * 3)
    with tempfile.TemporaryDirectory() as scratch:
        listed = min(LISTED, sizes[0])
        lists(imported(Path(scratch), sacct, listed), listed)
        reports(imported(Path(scratch), sacct, sizes[0], days=365), sizes[0])
        for other in (jobcomp, torque):
            imported(Path(scratch), other, sizes[0]).unlink()
        for size, path in [(size, imported(Path(scratch), sacct, size)) for size in sizes]:
            queries(path, size)
