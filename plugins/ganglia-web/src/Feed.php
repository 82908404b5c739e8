<?php

declare(strict_types=1);

namespace Jobmond;

/** What one backend of one jobmond says now. docs/records.md has the rules. */
final class Feed
{
    private const JOB_COUNTS = [
        'jobs_running', 'jobs_queued', 'jobs_held', 'jobs_suspended', 'jobs_completed', 'jobs_failed',
        'jobs_unknown', 'managers',
    ];
    private const WORTH = ['silent' => 0, 'failed' => 1, 'ok' => 2];

    public string $backend;
    public string $host;
    /** @var string[] further hosts that send the same backend, and are not shown */
    public array $otherHosts = [];
    /** @var array<string, int|float> */
    public array $figures = [];
    /** @var array<string, Metric> */
    private array $metrics;
    private int $unreadable = 0;

    /** @return array<string, self> one for each backend that gmetad has or the site expects */
    public static function all(array $hosts, array $expected = []): array
    {
        $feeds = [];
        ksort($hosts, SORT_STRING);
        foreach ($hosts as $host => $metrics) {
            foreach (preg_grep('/^jobmond_\w+_up$/', array_keys($metrics)) as $name) {
                $feed = new self(substr($name, strlen('jobmond_'), -strlen('_up')), (string) $host, $metrics);
                $first = $feeds[$feed->backend] ?? null;
                if ($first === null || self::WORTH[$feed->state()] > self::WORTH[$first->state()]) {
                    $feeds[$feed->backend] = $feed;
                } elseif ($feed->state() === 'ok') {
                    $first->otherHosts[] = $feed->host;
                }
            }
        }
        foreach ($expected as $backend) {
            $feeds[$backend] ??= new self($backend, '', []);
        }
        ksort($feeds, SORT_STRING);
        return $feeds;
    }

    private function __construct(string $backend, string $host, array $metrics)
    {
        $this->backend = $backend;
        $this->host = $host;
        $this->metrics = $metrics;
        foreach ($this->live("/^jobmond_{$backend}_(?!job_|heartbeat)(\\w+)$/") as $name => $metric) {
            if (($number = Record::number($metric->value)) !== null) {
                $this->figures[$name[1]] = $number;
            }
        }
    }

    public function state(): string
    {
        return isset($this->figures['up']) ? ($this->figures['up'] ? 'ok' : 'failed') : 'silent';
    }

    /** Call it after `nodes` and `jobs`, which count what they could not read. */
    public function summary(): array
    {
        $heartbeat = $this->metrics["jobmond_{$this->backend}_heartbeat"] ?? null;
        return [
            'name' => $this->backend,
            'host' => $this->host,
            'other_hosts' => $this->otherHosts,
            'state' => $this->state(),
            'age' => $heartbeat->age ?? null,
            'figures' => (object) $this->figures,
            'unreadable' => $this->unreadable,
        ];
    }

    public function nodes(): array
    {
        $record = new Record('');
        foreach ($this->live("/^jobmond_{$this->backend}_nodes_(\\d+)$/") as $name => $metric) {
            $record->add((int) $name[1], $metric->value);
        }
        $nodes = [];
        foreach ($record->fields()['nodes'] ?? [] as $item) {
            if ($node = Record::node($item)) {
                $nodes["node $node[name]"] = $node + ['backend' => $this->backend];
            } else {
                $this->unreadable++;
            }
        }
        return array_values($nodes);
    }

    /** One at a time, since all of them taken apart would not fit PHP's memory. */
    public function jobs(): \Generator
    {
        $records = $this->jobRecords();
        $since = $this->oldestCurrent($records);
        foreach ($records as $record) {
            if ($record->reported >= $since) {
                yield ['backend' => $this->backend] + $record->job();
            }
        }
    }

    /** @return Record[] */
    private function jobRecords(): array
    {
        $newest = [];
        foreach (['zplugin_monarch', "jobmond_$this->backend"] as $prefix) {
            $records = [];
            foreach ($this->live("/^{$prefix}_job_(\\d+)_(.+)$/") as $name => $metric) {
                ($records[$name[2]] ??= new Record($name[2]))->add((int) $name[1], $metric->value);
            }
            foreach ($records as $id => $record) {
                if ($prefix === 'zplugin_monarch' && $record->word('backend') !== $this->backend) {
                    continue;
                }
                if (!$record->isJob()) {
                    $this->unreadable++;
                } elseif ($record->reported > ($newest[$id]->reported ?? 0)) {
                    $newest[$id] = $record; // a job changes its name with its state
                }
            }
        }
        return $newest;
    }

    /**
     * The heartbeat's time, unless jobs are missing by jobmond's own count. gmond and gmetad can be
     * read halfway through an update, and packets get lost; then the poll before fills the gaps.
     */
    private function oldestCurrent(array $records): int
    {
        $heartbeat = (int) ($this->metrics["jobmond_{$this->backend}_heartbeat"]->value ?? 0);
        $missing = array_sum(array_intersect_key($this->figures, array_flip(self::JOB_COUNTS)))
            - ($this->figures['records_omitted'] ?? 0);
        $before = 0;
        foreach ($records as $record) {
            if ($record->reported > $heartbeat) {
                return $heartbeat; // the next poll is being sent, and the counts are already its own
            } elseif ($record->reported === $heartbeat) {
                $missing -= (int) ($record->word('count') ?? 1);
            } else {
                $before = max($before, $record->reported);
            }
        }
        return $missing > 0 ? $before : $heartbeat;
    }

    /** The unexpired metrics whose names match, each under its match. */
    private function live(string $pattern): \Generator
    {
        foreach ($this->metrics as $name => $metric) {
            if (!$metric->expired && preg_match($pattern, $name, $match)) {
                yield $match => $metric;
            }
        }
    }
}
