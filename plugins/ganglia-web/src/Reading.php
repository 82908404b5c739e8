<?php

declare(strict_types=1);

namespace Jobmond;

/**
 * One cluster's metrics, read again while a poll among them is only a part.
 *
 * Every 180 s, gmetad 3.7.2 deletes live metrics along with expired ones, at worst all of a host's.
 * They return when it next reads gmond. Its summary is small, tells when that was, and still counts
 * the backends that it then found.
 */
final class Reading
{
    private const PAUSE_MICROSECONDS = 1000000;

    /** @var array<string, array<string, Metric>> by host and name */
    public array $hosts = [];
    /** @var string[] the backends of whose polls something is missing */
    public array $parts = [];
    /** Whether it is of a later reading of gmond than the first that we saw. */
    public bool $isConfirmed;

    public function __construct(Gmetad $gmetad, string $cluster, float $waitSeconds)
    {
        $deadline = microtime(true) + $waitSeconds;
        $first = $seen = $gmetad->summary($cluster);
        $this->isConfirmed = $gmetad->isGmond();
        $this->read($gmetad, $cluster, $seen['backends']);
        while ($this->parts && microtime(true) < $deadline && !$gmetad->isGmond()) {
            usleep(self::PAUSE_MICROSECONDS);
            $summary = $gmetad->summary($cluster);
            if ($summary['read_at'] !== $seen['read_at'] || microtime(true) >= $deadline) {
                $seen = $summary;
                $this->isConfirmed = $seen['read_at'] !== $first['read_at'];
                $this->read($gmetad, $cluster, $seen['backends']);
            }
        }
    }

    private function read(Gmetad $gmetad, string $cluster, array $counted): void
    {
        $this->hosts = []; // two readings would not fit PHP's memory
        $this->hosts = $gmetad->hosts($cluster);
        $found = $parts = [];
        foreach ($this->hosts as $metrics) {
            $wholeness = new Wholeness($metrics);
            foreach ($wholeness->backends() as $backend) {
                $found[$backend] = $backend;
                $isAlive = in_array($backend, $counted, true) || self::hasSignOfLife($backend, $metrics);
                $isLeftOver = $this->isConfirmed && !$isAlive; // from a daemon that has gone
                if (!$isLeftOver && !self::isOnEveryNode($backend, $metrics) && !$wholeness->isWhole($backend)) {
                    $parts[] = $backend;
                }
            }
        }
        $this->parts = array_values(array_unique([...$parts, ...array_diff($counted, $found)]));
    }

    private static function hasSignOfLife(string $backend, array $metrics): bool
    {
        $isThere = fn (string $name): bool => !($metrics["jobmond_{$backend}_$name"]->expired ?? true);
        return $isThere('up') || $isThere('heartbeat');
    }

    /** Such backends do not count their packets. A site's own says its kind in its `up`. */
    private static function isOnEveryNode(string $backend, array $metrics): bool
    {
        $description = $metrics["jobmond_{$backend}_up"]->extras['DESC'] ?? '';
        return in_array($backend, Schema::nodeBackends(), true) || strpos($description, 'node backend: ') === 0;
    }
}
