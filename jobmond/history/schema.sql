-- The history's format 1, which migrations.py goes on from. Times are epochs, and NULL is unknown.

-- The columns are the fields of Run, in model.py. For a run that is still going, end_time is the
-- time up to which the row holds.
CREATE TABLE IF NOT EXISTS runs (
    backend TEXT NOT NULL, id TEXT NOT NULL, state TEXT NOT NULL, outcome TEXT,
    exit_code INT, signal INT, scheduler_state TEXT,
    submit_time INT, start_time INT, end_time INT NOT NULL, run_seconds INT,
    owner TEXT, account TEXT, queue TEXT, cores INT, gpus INT,
    cpu_seconds REAL, measured_seconds INT, peak_memory_bytes INT,
    memory_bytes INT, nodes INT, time_limit_seconds INT, count INT, restarts INT,
    node_side_id TEXT, name TEXT, qos TEXT, hosts TEXT, work_dir TEXT, error_file TEXT,
    dialect TEXT, gpu_seconds REAL, gpu_measured_seconds REAL, gpus_used INT,
    peak_gpu_memory_bytes INT, gpu_energy_joules REAL,
    verdicts TEXT, is_watched INT, previous_end INT
);
CREATE INDEX IF NOT EXISTS runs_by_id ON runs (id, end_time);
CREATE INDEX IF NOT EXISTS runs_by_node_side_id ON runs (node_side_id)
    WHERE node_side_id IS NOT NULL;
CREATE INDEX IF NOT EXISTS runs_by_end ON runs (end_time);
CREATE INDEX IF NOT EXISTS long_runs ON runs (end_time, start_time)
    WHERE end_time - start_time > 86400;
CREATE INDEX IF NOT EXISTS open_runs ON runs (backend) WHERE state IN ('running', 'suspended');
CREATE INDEX IF NOT EXISTS reruns ON runs (previous_end) WHERE previous_end IS NOT NULL;

-- Stretches of good polls, of up to an hour, with the nodes' figures summed over their seconds.
CREATE TABLE IF NOT EXISTS watched (
    backend TEXT NOT NULL, since REAL NOT NULL, until REAL NOT NULL,
    core_seconds REAL, used_core_seconds REAL, down_core_seconds REAL,
    gpu_seconds REAL, used_gpu_seconds REAL
);
CREATE INDEX IF NOT EXISTS watched_by_end ON watched (until, backend);

-- Stretches whose ended jobs came from accounting: a collector's, or else an imported file's.
CREATE TABLE IF NOT EXISTS accounted (
    backend TEXT NOT NULL, since INT NOT NULL, until INT NOT NULL, is_collected INT NOT NULL
);

-- The days whose ended runs are summed in day_sums. Both tables can be made anew from runs.
CREATE TABLE IF NOT EXISTS days (since INTEGER PRIMARY KEY, until INT NOT NULL);
CREATE TABLE IF NOT EXISTS day_sums (
    since INT NOT NULL, backend TEXT, owner TEXT, account TEXT, queue TEXT,
    started INT, carried_in INT, never_started INT, unsized INT,
    completed INT, failed INT, cancelled INT, timeout INT, out_of_memory INT, requeued INT,
    unknown INT,
    core_seconds REAL, gpu_seconds REAL, measured_core_seconds REAL, idle_core_seconds REAL,
    measured_gpu_seconds REAL, idle_gpu_seconds REAL, gpu_joules REAL,
    waits TEXT
);
CREATE INDEX IF NOT EXISTS day_sums_by_day ON day_sums (since);
