<?php

declare(strict_types=1);

namespace Jobmond;

/** The site's ganglia-web: its configuration, its access rules, and where it keeps things. */
final class Frontend
{
    private const MAX_WAIT_SECONDS = 50; // web servers give up on PHP after 60

    public string $root;
    public array $conf;

    public static function forRequest(string $root): self
    {
        return new self($root, ['eval_conf.php', 'functions.php']);
    }

    /** Without eval_conf.php, whose checks and new files are meant for the web server's account. */
    public static function forCommand(string $root): self
    {
        return new self($root, ['conf_default.php', 'lib/GangliaAcl.php', 'lib/GangliaAuth.php', 'conf.php']);
    }

    private function __construct(string $root, array $files)
    {
        if (!is_file("$root/conf_default.php")) {
            throw new Problem("$root is not ganglia-web's folder; name that with jobmond-web's --root", 500);
        }
        $this->root = realpath($root);
        chdir($this->root);
        set_include_path("$this->root/lib" . PATH_SEPARATOR . get_include_path());
        // The frontend's files draw notices from a newer PHP, and may print blank lines.
        $reporting = error_reporting(E_ERROR | E_PARSE | E_COMPILE_ERROR | E_USER_ERROR);
        ob_start();
        global $conf;
        foreach (array_filter($files, 'is_file') as $jobmondFile) {
            require_once "$this->root/$jobmondFile";
        }
        ob_end_clean();
        error_reporting($reporting);
        set_error_handler(null); // the frontend's own is fatal under PHP 8
        $this->conf = $conf;
    }

    public function mayView(string $cluster): bool
    {
        // The frontend asks under the escaped name; a site may have written its rule for either.
        return \checkAccess($cluster, \GangliaAcl::VIEW, $this->conf)
            && \checkAccess(\sanitize($cluster), \GangliaAcl::VIEW, $this->conf);
    }

    public function gmetad(): Gmetad
    {
        return new Gmetad((string) $this->conf['ganglia_ip'], (int) $this->conf['ganglia_port']);
    }

    public function reading(string $cluster): Reading
    {
        $waitSeconds = (float) ($this->conf['jobmond_wait_seconds'] ?? Gmetad::WAIT_SECONDS);
        return new Reading($this->gmetad(), $cluster, min($waitSeconds, self::MAX_WAIT_SECONDS));
    }

    public function clusterFile(string $cluster): string
    {
        return "{$this->conf['conf_dir']}/cluster_" . strtr($cluster, ' /', '__') . '.json';
    }

    /** The backends that `jobmond-web enable` found, so that the page can miss one that has gone. */
    public function expectedBackends(string $cluster): array
    {
        return JsonFile::read($this->viewFile($cluster))['jobmond_backends'] ?? [];
    }

    /** @return array<?string> those that `jobmond-web enable` has made a view for; null for a view that names none */
    public function enabledClusters(): array
    {
        $folder = $this->conf['views_dir'];
        $clusterOf = fn (string $name) => JsonFile::read("$folder/$name")['items'][0]['cluster'] ?? null;
        return array_values(array_map($clusterOf, preg_grep('/^view_jobmond-.*\.json$/', @scandir($folder) ?: [])));
    }

    /** When gmetad last stored a good poll of the backend. In an outage, it soon hides the heartbeat. */
    public function lastStored(string $cluster, string $backend): ?int
    {
        $folder = "{$this->conf['rrds']}/$cluster";
        $hosts = array_diff(@scandir($folder) ?: [], ['.', '..', '__SummaryInfo__']); // sums go on as zeros
        $stored = fn (string $host): int => (int) @filemtime("$folder/$host/jobmond_{$backend}_poll_seconds.rrd");
        return max([0, ...array_map($stored, $hosts)]) ?: null;
    }

    public function viewName(string $cluster): string
    {
        return 'jobmond-' . preg_replace('/[^A-Za-z0-9_-]/', '_', $cluster);
    }

    public function viewFile(string $cluster): string
    {
        return "{$this->conf['views_dir']}/view_{$this->viewName($cluster)}.json";
    }
}
