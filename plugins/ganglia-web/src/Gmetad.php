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
    private const MAX_METRICS = 50000; // of a cluster; that many of the longest fit PHP's 128 MB
    private const TIMEOUT_SECONDS = 10;
    private const MAX_LAG_SECONDS = 60;
    private const GMOND_PORT = 8649; // the frontend may be pointed at a gmond, which takes no request
    private const METRIC = '/^<METRIC NAME="((?:jobmond|zplugin_monarch)_[^"]*)" VAL="(.*)" TYPE="\w*" '
        . 'UNITS="[^"]*" TN="(-?\d+)" TMAX="\d+" DMAX="(\d+)"/';

    private string $address;
    private int $port;

    public function __construct(string $host, int $port)
    {
        $this->address = "$host:$port";
        $this->port = $port;
    }

    /** @return string[] */
    public function clusterNames(): array
    {
        $names = [];
        foreach ($this->lines('/?filter=summary') as $line) {
            if (preg_match('/^<CLUSTER NAME="([^"]*)"/', $line, $tag)) {
                $names[] = $tag[1];
            }
        }
        return $names;
    }

    /** @return array<string, array<string, Metric>> by host and name; a host may have none */
    public function hosts(string $cluster): array
    {
        $hosts = $host = $up = null;
        // Every node sends these, and the poller has read them for us. One shows that they are there.
        $ofNodes = '/^jobmond_(?:' . implode('|', Schema::nodeBackends()) . ')_(?!cores_busy$)/';
        $inside = false;
        $now = $lag = $count = 0;
        // A name that gmetad would take apart is found in the whole tree.
        foreach ($this->lines(preg_match('/^[\w .-]{1,200}\z/', $cluster) ? "/$cluster" : '/') as $line) {
            if ($up && preg_match('/^<EXTRA_ELEMENT NAME="(GROUP|DESC)" VAL="([^"]*)"/', $line, $tag)) {
                $up->extras[$tag[1]] = $tag[2];
            } elseif (strncmp($line, '</METRIC', 8) === 0) {
                $up = null;
            } elseif ($inside && $host !== null && preg_match(self::METRIC, $line, $tag)) {
                [, $name, $value, $age, $lifetime] = $tag;
                if (preg_match($ofNodes, $name)) {
                    continue;
                }
                if (++$count > self::MAX_METRICS) {
                    throw new Problem('jobmond has more than ' . number_format(self::MAX_METRICS)
                        . ' metrics in this cluster; lower MAX_STRING_METRICS in jobmond.conf', 507);
                }
                $expired = $lifetime > 0 && $age - $lag > $lifetime;
                $hosts[$host][$name] = new Metric($value, max((int) $age, 0), $expired);
                $up = substr($name, -3) === '_up' ? $hosts[$host][$name] : null;
            } elseif ($inside && preg_match('/^<HOST NAME="([^"]*)"/', $line, $tag)) {
                $host = $tag[1];
                $hosts[$host] = [];
            } elseif (preg_match('/^<(GRID|CLUSTER) NAME="([^"]*)".* LOCALTIME="(\d+)"/', $line, $tag)) {
                // Asked for a name that it does not know, gmetad sends every cluster, private ones too.
                $inside = $tag[1] === 'CLUSTER' && $tag[2] === $cluster;
                $now = $now ?: (int) $tag[3];
                if ($inside) {
                    $hosts ??= [];
                    // Ages grow between gmetad's visits to gmond, through no fault of jobmond's.
                    $lag = min(max($now - (int) $tag[3], 0), self::MAX_LAG_SECONDS);
                }
            }
        }
        if ($hosts === null) {
            throw new Problem("gmetad has no cluster named \"$cluster\"; choose one on Ganglia's main page", 404);
        }
        return $hosts;
    }

    private function lines(string $request): \Generator
    {
        $socket = @stream_socket_client("tcp://$this->address", $code, $reason, self::TIMEOUT_SECONDS);
        if (!$socket) {
            throw new Problem("gmetad does not answer at $this->address ($reason); check that it runs", 503);
        }
        stream_set_timeout($socket, self::TIMEOUT_SECONDS);
        if ($this->port !== self::GMOND_PORT) {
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
