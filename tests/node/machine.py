"""A made-up /proc and cgroup tree, in the kernel's formats, and the backend that reads it."""

import os
import shutil
import subprocess
from pathlib import Path

from jobmond.config.setting import Config, Entry
from jobmond.toolkit.runner import Runner
from jobmond_node import NodeBackend
from jobmond_node.procfs import PAGE_BYTES, TICKS_PER_SECOND

BOOT_TIME = 1_700_000_000
USER = 54321


def backend(**settings):
    settings.setdefault("NODE_PCI_ROOT", os.devnull)  # this machine may have GPUs of its own
    entries = {key: Entry(str(value), "test") for key, value in settings.items()}
    return NodeBackend(
        "node", Config(entries), Runner([settings.get("BATCH_PATH", "")], 2, 1 << 20)
    )


def poll(node_backend):
    """Jobs by id, each with its fields and usage in one dict; figures by name; problems."""
    snapshot = node_backend.read(node_backend.fetch(), 0)
    jobs = {job.id: {**job._asdict(), **job.usage._asdict()} for job in snapshot.jobs}
    figures = {measure.name: value for measure, value in snapshot.figures.items()}
    return jobs, figures, snapshot.problems


class FakeSmi:
    """An nvidia-smi that exists once it has been told what to say."""

    def __init__(self, folder):
        self.folder = Path(folder) / "smi"
        self.folder.mkdir()

    def script(self, text):
        (self.folder / "new").write_text(
            f"#!/bin/sh\ncd '{self.folder}'; echo $$ >>calls\n{text}\n"
        )
        (self.folder / "new").chmod(0o755)
        (self.folder / "new").replace(self.folder / "nvidia-smi")

    def says(self, cards, processes):
        write(self.folder, {"cards": cards, "processes": processes})
        self.script("case $1 in --query-gpu=*) cat cards ;; *) cat processes ;; esac")

    def has(self, *cards):
        """Each card is its percent, and the pids on it. It draws 50 W, and 2 more a percent."""
        self.says(
            "".join(
                f"{uuid(n)}, 00000000:{n + 1:02X}:00.0, {percent}, {500 * len(pids)}, 9000, "
                f"{50 + 2 * percent}\n"
                for n, (percent, *pids) in enumerate(cards)
            ),
            "".join(
                f"{uuid(n)}, {pid}, 500\n" for n, (_, *pids) in enumerate(cards) for pid in pids
            ),
        )

    def loses(self, number, status=255, lists_others=False):
        """After `has`. Older drivers print only the error, and newer ones the other cards too.

        Errors go to standard output, and `--id` asks about one card alone.
        """
        error = f"Unable to determine the device handle for GPU{bus(number).upper()}: Unknown Error"
        self.script(
            f"""case $1 in --query-gpu=*) rows=cards ;; *) rows=processes ;; esac
            case $3 in
            '' | --id={bus(number)})
                echo '{error}'
                {"grep -v " + uuid(number) + " $rows" if lists_others else ""}
                exit {status} ;;
            *) card=$(grep -i "${{3#--id=}}" cards) || exit 6
                grep "${{card%%,*}}" $rows; exit 0 ;;
            esac"""
        )


def bus(number):
    return f"0000:{number + 1:02x}:00.0"


def uuid(number):
    return f"GPU-00000000-0000-0000-0000-{number:012}"


class Machine:
    def __init__(self, folder):
        self.proc, self.cgroups = folder / "proc", folder / "cgroup"
        self.uptime = 1000
        write(self.proc, {"stat": f"cpu 1 2 3\nbtime {BOOT_TIME}\n"})
        self.wait(0)
        self.process(1, "systemd", parent=0, uid=0, start=0)
        self.smi = FakeSmi(folder)
        self.pci = folder / "pci"
        roots = {"NODE_PROC_ROOT": self.proc, "NODE_CGROUP_ROOT": self.cgroups}
        self.settings = {**roots, "NODE_PCI_ROOT": self.pci, "BATCH_PATH": str(self.smi.folder)}
        self.backend = backend(**self.settings)

    def device(self, number, vendor="0x10de", kind="0x030200", **links):
        """On the PCI bus. By default it is a GPU."""
        write(self.pci / bus(number), {"vendor": f"{vendor}\n", "class": f"{kind}\n"})
        for name, target in links.items():
            (self.pci / bus(number) / name).symlink_to(target)

    def wait(self, seconds):
        self.uptime += seconds
        write(self.proc, {"uptime": f"{self.uptime}.00 1.00\n"})

    def process(self, pid, name="app", *, parent=1, uid=USER, start=900, state="S", **more):
        """Makes or replaces a process. Times are seconds; `threads` has a state for each."""
        threads = more.get("threads", state)
        own, children = (int(more.get(key, 0) * TICKS_PER_SECOND) for key in ("cpu", "children"))
        memory = more.get("memory", 0)

        def files(tid, state, cpus):
            return {
                "stat": f"{tid} ({name}) {state} {parent} 1 1 0 -1 {more.get('flags', 0)} 0 0 0 0 "
                f"{own} 0 {children} 0 20 0 {len(threads)} 0 {start * TICKS_PER_SECOND} 0 "
                f"{memory // PAGE_BYTES} 0 0 0\n",
                "status": f"Name:\tx\nUid:\t{uid}\t{uid}\t{uid}\t{uid}\n"
                f"VmHWM:\t{more.get('peak', memory) // 1024:8} kB\nCpus_allowed_list:\t{cpus}\n"
                + "".join(
                    f"Rss{kind}:\t{size // 1024:8} kB\n"
                    for kind, size in more.get("rss", {}).items()
                ),
            }

        folder = self.proc / str(pid)
        cpus = more.get("cpus", ["0-7"] * len(threads))
        for index, thread_state in enumerate(threads):
            write(folder / "task" / str(pid + index), files(pid + index, thread_state, cpus[index]))
        write(folder, files(pid, threads[0], cpus[0]))
        write(
            folder,
            {
                "cmdline": more.get("command", name).replace(" ", "\0"),
                "environ": "".join(
                    f"{key}={value}\0" for key, value in more.get("env", {}).items()
                ),
                "cgroup": more.get("cgroup", "0::/system.slice/other.service") + "\n",
            },
        )
        if "io" in more:
            text = "rchar: 9\nread_bytes: {}\nwrite_bytes: {}\ncancelled_write_bytes: 7\n"
            write(folder, {"io": text.format(*more["io"])})

    def step(self, pid, title, **more):
        self.process(pid, "slurmstepd", command=f"slurmstepd: [{title}]", **{"uid": 0, **more})

    def end(self, *pids):
        for pid in pids:
            shutil.rmtree(self.proc / str(pid))

    def poll(self):
        jobs, self.figures, self.problems = poll(self.backend)
        return jobs


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_bytes(text.encode("latin-1"))


def under_a_step(folder, job, argv, **options):
    """Starts a real process below a shell that has the name and title of the job's slurmstepd."""
    program = Path(folder) / "slurmstepd"
    if not program.exists():
        program.symlink_to("/bin/sh")
    title = f"slurmstepd: [{job}.batch]"
    return subprocess.Popen([title, "-c", '"$@"; :', "sh", *argv], executable=program, **options)
