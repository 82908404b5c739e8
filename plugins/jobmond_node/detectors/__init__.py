"""How each scheduler's jobs are recognised on a node. A new scheduler is one more module here."""

from jobmond_node.detectors.detector import Detector
from jobmond_node.detectors.lsf import Lsf
from jobmond_node.detectors.sge import GridEngine
from jobmond_node.detectors.slurm import Slurm
from jobmond_node.detectors.torque import Torque
from jobmond_node.detectors.workqueue import WorkQueue

# Where a process's environment names jobs of two schedulers, the first one here counts.
DETECTORS: dict[str, Detector] = {
    kind.scheduler: kind() for kind in (Slurm, Torque, GridEngine, Lsf, WorkQueue)
}
