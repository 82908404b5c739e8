<?php

declare(strict_types=1);

namespace Jobmond;

/**
 * Tells a whole poll from a part of one, among one host's metrics, by the rules in docs/reference/records.md.
 *
 * jobmond has the same rules in wholeness.py, and both pass the same tests.
 */
final class Wholeness
{
    private const MONARCH = 'zplugin_monarch_';
    private const RECORD = '/^(?:jobmond_([a-z]\w{0,23}?)_|zplugin_monarch_)(job|nodes|overview)_(\d+)(_.+)?$/';

    /** @var array<string, Metric> */
    private array $others = [];
    /** @var array<string, string> by metric, the backend whose it says it is */
    private array $senders = [];
    /** @var array<string, array<string, string>> by backend and name */
    private array $chunks = [];
    /** @var array<string, true> backends whose running jobs have our own names */
    private array $outsideMonarch = [];

    /** @param array<string, Metric> $metrics */
    public function __construct(array $metrics)
    {
        $shared = $owners = [];
        foreach ($metrics as $name => $metric) {
            if ($metric->expired) {
                continue;
            } elseif (!preg_match(self::RECORD, $name, $parts) || !self::number($metric->value, 'reported')) {
                $this->addOther($name, $metric);
            } elseif ($parts[1]) {
                $this->chunks[$parts[1]][$name] = $metric->value;
                if (preg_match('/^status=[RQ]/', $metric->value)) {
                    $this->outsideMonarch[$parts[1]] = true;
                }
            } else {
                $shared[$name] = $metric->value;
                if ($backend = self::word($metric->value, 'backend')) { // only one chunk of a record has it
                    $owners[self::recordOf($name)] = $backend;
                }
            }
        }
        foreach ($shared as $name => $value) {
            if ($backend = $owners[self::recordOf($name)] ?? null) {
                $this->chunks[$backend][$name] = $value;
            }
        }
    }

    /** @return string[] those of which anything is left that says whose it is */
    public function backends(): array
    {
        $untitled = array_keys(array_diff_key($this->others, $this->senders));
        $ups = preg_filter('/^jobmond_([a-z]\w{0,23})_up$/', '$1', $untitled);
        $named = array_unique([...array_values($this->senders), ...array_map('strval', array_keys($this->chunks))]);
        // `jobmond_a_b_up` may be a mere figure of `a`.
        $isPlain = fn (string $name): bool
            => !array_filter([...$ups, ...$named], fn (string $shorter): bool => strpos($name, "{$shorter}_") === 0);
        $all = array_unique([...$named, ...array_filter($ups, $isPlain)]);
        return array_values(preg_grep('/^[a-z]\w{0,23}$/', $all));
    }

    public function isWhole(string $backend): bool
    {
        [$own, $chunks] = [$this->own($backend), $this->chunks[$backend] ?? []];
        if ($own === ['up' => '0'] && !$chunks) {
            return true; // all that is left once polls have failed for a while
        }
        if (!isset($own['up'], $own['heartbeat'], $own['packets_sent'])) {
            return false;
        }
        [$heartbeat, $sent] = [(int) $own['heartbeat'], (int) $own['packets_sent'] / 2];
        $others = count($own) + $this->ofMonarch($backend, $heartbeat);
        $times = array_map(fn (string $value): int => self::number($value, 'reported'), $chunks);
        $chunks = array_intersect_key($chunks, array_filter($times, fn (int $time): bool => $time >= $heartbeat));
        if ($times && max($times) > $heartbeat) {
            // The next poll is arriving. The counts may be those of either, and a job may stand under two names.
            $names = preg_replace("/^(zplugin_monarch|jobmond_$backend)_/", '', array_keys($chunks));
            return $others + count(array_flip($names)) >= $sent;
        }
        return $others + count($chunks) >= $sent && self::hasEachRecord($chunks, $own);
    }

    private function addOther(string $name, Metric $metric): void
    {
        $this->others[$name] = $metric;
        if ($sender = self::senderOf($name, $metric->extras['TITLE'] ?? '')) {
            $this->senders[$name] = $sender;
        }
    }

    /** A number's title begins with its backend. Its name does not tell where that ends. */
    public static function senderOf(string $name, string $title): ?string
    {
        $titled = preg_filter('/^([a-z]\w{0,23}): .*/', '$1', $title);
        return $titled && (strpos($name, "jobmond_{$titled}_") === 0 || strpos($name, self::MONARCH) === 0)
            ? $titled : preg_filter('/^jobmond_([a-z]\w{0,23})_heartbeat$/', '$1', $name);
    }

    /** @return array<string, string> what it sends with each poll beside the records, without the names' prefix */
    private function own(string $backend): array
    {
        [$own, $prefix] = [[], "jobmond_{$backend}_"];
        foreach ($this->others as $name => $metric) {
            if (strpos($name, $prefix) === 0 && ($this->senders[$name] ?? $backend) === $backend) {
                $own[substr($name, strlen($prefix))] = $metric->value;
            }
        }
        unset($own['delivered_percent']);
        return $own;
    }

    /** How many of Job Monarch's metrics, other than jobs, are those of the backend's poll. */
    private function ofMonarch(string $backend, int $heartbeat): int
    {
        $names = preg_grep('/^' . self::MONARCH . '/', array_keys($this->others));
        if (($this->senders[self::MONARCH . 'rj'] ?? null) === $backend) {
            $reported = fn (string $name): int => self::number($this->others[$name]->value, 'reported') ?: $heartbeat;
            return count(array_filter($names, fn (string $name): bool => $reported($name) >= $heartbeat));
        }
        // Another daemon on this host may have sent the same names since.
        return isset($this->outsideMonarch[$backend]) ? 0 : count($names);
    }

    /** A figure that is no longer sent counts until it expires, and must not hide a lost record. */
    private static function hasEachRecord(array $chunks, array $figures): bool
    {
        $lacking = $tasks = [];
        foreach ($chunks as $name => $value) {
            [$record, $status] = [self::recordOf($name), self::word($value, 'status')];
            $lacking[$record] = ($lacking[$record] ?? (self::number($value, 'chunks') ?: 1)) - 1;
            $tasks[$status][$record] = self::number($value, 'count') ?: $tasks[$status][$record] ?? 1;
        }
        if ($lacking && max($lacking) > 0) {
            return false;
        }
        if (!empty($figures['records_omitted']) || !empty($figures['records_skipped'])) {
            return true;
        }
        foreach (array_intersect(Schema::get('job_states'), Schema::get('open_states')) as $status => $state) {
            if (array_sum($tasks[$status] ?? []) < (int) ($figures["jobs_$state"] ?? 0)) {
                return false;
            }
        }
        return true;
    }

    /** The same for each of its chunks, and under Job Monarch's names as under ours. */
    private static function recordOf(string $name): string
    {
        return preg_replace(self::RECORD, '$2$4', $name);
    }

    private static function word(string $record, string $key): string
    {
        return preg_match("/(?:^| )$key=(\\S*)/", $record, $pair) ? $pair[1] : '';
    }

    private static function number(string $record, string $key): int
    {
        return (int) self::word($record, $key);
    }
}
