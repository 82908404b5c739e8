<?php

declare(strict_types=1);

namespace Jobmond;

/**
 * Reads jobmond's metrics from gmetad.
 *
 * gmetad writes a tag to a line and does not escape values, so one `<` from any sender would stop
 * an XML parser. Read by line, it costs nothing but its own record.
 */
final class Gmetad
{
    public const WAIT_SECONDS = 20; // for gmetad's next reading of gmond, which usually takes up to 15
    private const MAX_METRICS = 50000; // of a cluster; that many of the longest fit PHP's 128 MB
    private const TIMEOUT_SECONDS = 10;
    private const EACCES = 13;
    private const GMOND_PORT = 8649; // the frontend may be pointed at a gmond, which takes no request
    private const COUNTED = '/^<METRICS NAME="(jobmond_[^"]*)" SUM="[^"]*" NUM="[1-9]/';
    private const EXTRA = '/^<EXTRA_ELEMENT NAME="(GROUP|DESC|TITLE)" VAL="([^"]*)"/';
    private const METRIC = '/^<METRIC NAME="((?:jobmond|zplugin_monarch)_[^"]*)" VAL="(.*)" TYPE="\w*" '
        . 'UNITS="[^"]*" TN="(-?\d+)" TMAX="\d+" DMAX="(\d+)"/';

    private string $address;
    private int $port;

    public function __construct(string $host, int $port)
    {
        $this->address = "$host:$port";
        $this->port = $port;
    }

    public function isGmond(): bool
    {
        return $this->port === self::GMOND_PORT;
    }

    /** @return string[] */
    public function clusterNames(): array
    {
        return array_map('strval', array_keys($this->secondsSinceRead()));
    }

    /**
     * Each cluster's name, as soon as gmetad has just read its gmond.
     *
     * gmetad ages a metric between two readings, and hides it once it seems expired. So at other
     * times, a backend that polls more often than gmetad reads can be missing.
     */
    public function freshClusterNames(): \Generator
    {
        $waiting = $ages = $this->secondsSinceRead();
        $deadline = time() + self::WAIT_SECONDS;
        while (true) {
            foreach ($waiting as $name => $before) {
                $age = $waiting[$name] = $ages[$name] ?? $before;
                if (in_array($age, [0, 1], true) || $age < $before || time() >= $deadline) {
                    unset($waiting[$name]);
                    yield (string) $name;
                }
            }
            if (!$waiting) {
                return;
            }
            usleep(500000);
            $ages = $this->secondsSinceRead();
        }
    }

    /** @return array<string, int> by cluster; off by as much as the clocks of gmetad and gmond differ */
    private function secondsSinceRead(): array
    {
        [$ages, $now] = [[], null];
        foreach ($this->lines('/?filter=summary') as $line) {
            if (preg_match('/^<(GRID|CLUSTER) NAME="([^"]*)".* LOCALTIME="(\d+)"/', $line, $tag)) {
                $now ??= (int) $tag[3];
                if ($tag[1] === 'CLUSTER') {
                    $ages[$tag[2]] = $now - (int) $tag[3];
                }
            }
        }
        return $ages;
    }

    /** `read_at` changes when gmetad has read the cluster's gmond. `backends` are those that it then found. */
    public function summary(string $cluster): array
    {
        [$readAt, $backends, $counted, $inside] = [null, [], null, false];
        foreach ($this->isGmond() ? [] : $this->lines(self::path($cluster) . '?filter=summary') as $line) {
            if (preg_match('/^<(GRID|CLUSTER) NAME="([^"]*)"(?:.* LOCALTIME="(\d+)")?/', $line, $tag)) {
                $inside = $tag[1] === 'CLUSTER' && $tag[2] === $cluster;
                $readAt = $inside ? $tag[3] ?? null : $readAt;
            } elseif (strncmp($line, '<METRIC', 7) === 0) {
                $counted = $inside && preg_match(self::COUNTED, $line, $tag) ? $tag[1] : null;
            } elseif ($counted && preg_match(self::EXTRA, $line, $tag) && $tag[1] === 'TITLE') {
                $backends[] = Wholeness::senderOf($counted, $tag[2]);
            }
        }
        return ['read_at' => $readAt, 'backends' => array_diff(array_filter($backends), Schema::nodeBackends())];
    }

    /** @return array<string, array<string, Metric>> by host and name; a host may have none */
    public function hosts(string $cluster): array
    {
        $hosts = $host = $figure = null;
        // Every node sends these, and the poller has read them for us. One shows that they are there.
        $ofNodes = '/^jobmond_(?:' . implode('|', Schema::nodeBackends()) . ')_(?!cores_busy$)/';
        $inside = false;
        $count = 0;
        foreach ($this->lines(self::path($cluster)) as $line) {
            if ($figure && preg_match(self::EXTRA, $line, $tag)) {
                $figure->extras[$tag[1]] = $tag[2];
            } elseif (strncmp($line, '</METRIC', 8) === 0) {
                $figure = null;
            } elseif ($inside && $host !== null && preg_match(self::METRIC, $line, $tag)) {
                [, $name, $value, $age, $lifetime] = $tag;
                if (preg_match($ofNodes, $name)) {
                    continue;
                }
                if (++$count > self::MAX_METRICS) {
                    throw new Problem('jobmond has more than ' . number_format(self::MAX_METRICS)
                        . ' metrics in this cluster; lower MAX_STRING_METRICS in jobmond.conf', 507);
                }
                $expired = $lifetime > 0 && $age > $lifetime; // gmetad hides those, but gmond does not
                $hosts[$host][$name] = new Metric($value, max((int) $age, 0), $expired);
                $figure = is_numeric($value) ? $hosts[$host][$name] : null;
            } elseif ($inside && preg_match('/^<HOST NAME="([^"]*)"/', $line, $tag)) {
                $host = $tag[1];
                $hosts[$host] = [];
            } elseif (preg_match('/^<(GRID|CLUSTER) NAME="([^"]*)"/', $line, $tag)) {
                // Asked for a name that it does not know, gmetad sends every cluster, private ones too.
                $inside = $tag[1] === 'CLUSTER' && $tag[2] === $cluster;
                if ($inside) {
                    $hosts ??= [];
                }
            }
        }
        if ($hosts === null) {
            throw new Problem("gmetad has no cluster named \"$cluster\"; choose one on Ganglia's main page", 404);
        }
        return $hosts;
    }

    /** A name that gmetad would take apart is found in the whole tree. */
    private static function path(string $cluster): string
    {
        return preg_match('/^[\w .-]{1,200}\z/', $cluster) ? "/$cluster" : '/';
    }

    private function lines(string $request): \Generator
    {
        $socket = @stream_socket_client("tcp://$this->address", $code, $reason, self::TIMEOUT_SECONDS);
        if (!$socket) {
            throw new Problem($code === self::EACCES
                ? "The web server may not connect to gmetad at $this->address ($reason); "
                    . 'under SELinux, run setsebool -P httpd_can_network_connect 1'
                : "gmetad does not answer at $this->address ($reason); check that it runs", 503);
        }
        stream_set_timeout($socket, self::TIMEOUT_SECONDS);
        if (!$this->isGmond()) {
            @fwrite($socket, "$request\n");
        }
        while (($line = @fgets($socket, 4096)) !== false) {
            if (rtrim($line) === '</GANGLIA_XML>') {
                return;
            }
            yield $line;
        }
        throw new Problem("gmetad's answer from $this->address broke off; look at its log", 503);
    }
}
