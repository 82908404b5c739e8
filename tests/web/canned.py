"""A stand-in for gmetad, to hold still the moments that the real one passes through too quickly."""

import contextlib
import socketserver
import threading

NOW = 1_800_000_000


def metric(name, value, age=0, dmax=60, **extras):
    pairs = "".join(
        f'<EXTRA_ELEMENT NAME="{key}" VAL="{extra}"/>\n' for key, extra in extras.items()
    )
    return (
        f'<METRIC NAME="{name}" VAL="{value}" TYPE="string" UNITS="" TN="{age}" TMAX="60" '
        f'DMAX="{dmax}" SLOPE="both" SOURCE="gmond">\n'
        f"<EXTRA_DATA>\n{pairs}</EXTRA_DATA>\n</METRIC>\n"
    )


def poll(backend="slurm", age=0, **figures):
    values = {"up": 1, "heartbeat": NOW, "packets_sent": 6, **figures}
    return "".join(
        metric(f"jobmond_{backend}_{key}", figure, age) for key, figure in values.items()
    )


def job(name, pairs="", status="R", reported=NOW, prefix="jobmond_slurm", chunk=0, age=0):
    value = f"status={status} reported={reported} backend=slurm {pairs}"
    return metric(f"{prefix}_job_{chunk}_{name}", value, age)


def cluster(name="lab", **hosts):
    inside = "".join(f'<HOST NAME="{host}">\n{text}</HOST>\n' for host, text in hosts.items())
    return f'<CLUSTER NAME="{name}" LOCALTIME="{NOW}">\n{inside}</CLUSTER>\n'


class CannedGmetad(socketserver.TCPServer):
    """Sends all its clusters whatever is asked, as the real one does for a name it lacks."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), None)
        self.port = self.server_address[1]
        self.clusters = cluster(head=poll(gpus_total=0))
        self.ending = "</GRID>\n</GANGLIA_XML>\n"
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def finish_request(self, request, _):
        request.recv(4096)
        xml = f'<GANGLIA_XML>\n<GRID NAME="grid" LOCALTIME="{NOW}">\n{self.clusters}{self.ending}'
        with contextlib.suppress(ConnectionError):  # a reader may refuse the rest
            request.sendall(xml.encode())

    def server_close(self):
        self.shutdown()
        super().server_close()
