"""The bundled backends. This is the only place where jobmond's core names a scheduler."""

NODE = "node"
BUNDLED = ("slurm", "torque", "sge", "lsf", "workqueue", NODE)  # in the order of detection
IN_DEMO = ("slurm", "torque", "workqueue", NODE)  # the others' demos come with --backend
SITE_MAY_OVERRIDE = ("sge", "lsf")  # not bundled at first, so a site may have its own of that name
ALIASES = {"pbs": "torque"}
# The exit codes by which rows of the history's first two formats tell of a node's failure.
NODE_FAILURE_CODES = ("torque", (-4, -5, -6, -14, -20))
# Commands that a bundled backend brings: the module, and a summary for `jobmond --help`.
COMMANDS = {"request": ("jobmond_torque.request_command", "explain a Torque node request")}
