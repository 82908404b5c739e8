<?php

declare(strict_types=1);

namespace Jobmond;

/** What one backend of one jobmond says now. docs/reference/records.md has the rules. */
final class Feed
{
    private const WORTH = ['silent' => 0, 'failed' => 1, 'ok' => 2];

    public string $backend;
    public string $title;
    /** batch, workflow, node or other */
    public string $kind;
    public string $host;
    /** @var string[] further hosts that send the same backend, and are not shown */
    public array $otherHosts = [];
    /** @var array<string, int|float> */
    public array $figures = [];
    /** @var array<string, Metric> */
    private array $metrics;
    private int $unreadable = 0;
    private int $missing = 0;

    /** @return array<string, self> one for each backend that gmetad has or the site expects */
    public static function all(array $hosts, array $expected = []): array
    {
        $feeds = [];
        ksort($hosts, SORT_STRING);
        foreach ($hosts as $host => $metrics) {
            foreach (self::backendsIn($metrics) as $backend) {
                $feed = new self($backend, (string) $host, $metrics);
                if ($feed->kind === 'node') {
                    continue;
                }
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

    /**
     * Each backend has an `up`. But `jobmond_a_b_up` may also be the figure `b_up` of the backend `a`.
     * It is a backend's if it has a heartbeat beside it, or is in that backend's own group.
     *
     * @return string[]
     */
    private static function backendsIn(array $metrics): array
    {
        $names = array_values(preg_filter('/^jobmond_([a-z]\w*)_up$/', '$1', array_keys($metrics)));
        return array_filter($names, fn (string $name): bool => isset($metrics["jobmond_{$name}_heartbeat"])
            || ($metrics["jobmond_{$name}_up"]->extras['GROUP'] ?? '') === "jobmond_{$name}_health"
            || !array_filter($names, fn (string $shorter): bool => strpos($name, "{$shorter}_") === 0));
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
        ['title' => $this->title, 'kind' => $this->kind] = Schema::get('backends')[$backend] ?? $this->described();
    }

    /** A site's own backend describes itself in its `up`. If it does not, its figures tell its kind. */
    private function described(): array
    {
        $description = $this->metrics["jobmond_{$this->backend}_up"]->extras['DESC'] ?? '';
        preg_match('/^(\w+) backend: (.+)/', $description, $said);
        $kind = isset($said[1], Schema::get('reports')[$said[1]]) ? $said[1] : 'other';
        foreach (Schema::get('job_counts') as $possible => $figures) {
            if ($kind === 'other' && array_intersect($figures, array_keys($this->figures))) {
                $kind = $possible;
            }
        }
        return ['title' => Report::plain($said[2] ?? $this->backend), 'kind' => $kind];
    }

    public function state(): string
    {
        if (!isset($this->figures['up'])) {
            return 'silent';
        }
        // While a poll hangs, `up` is repeated, and can outlive all else of the last good one.
        $hasHeartbeat = !($this->metrics["jobmond_{$this->backend}_heartbeat"]->expired ?? true);
        return $this->figures['up'] && (count($this->figures) > 1 || $hasHeartbeat) ? 'ok' : 'failed';
    }

    /** Call it after `nodes` and `jobs`, which count what they could not read. */
    public function summary(): array
    {
        $heartbeat = $this->metrics["jobmond_{$this->backend}_heartbeat"] ?? null;
        return [
            'name' => $this->backend,
            'title' => $this->title,
            'kind' => $this->kind,
            'host' => $this->host,
            'other_hosts' => $this->otherHosts,
            'state' => $this->state(),
            'age' => $heartbeat->age ?? null,
            'polled' => Record::number($heartbeat->value ?? ''),
            'overview' => $this->overview(),
            'figures' => (object) $this->figures,
            'unreadable' => $this->unreadable,
            'missing' => $this->missing,
        ];
    }

    private function overview(): array
    {
        $record = $this->record('overview');
        $lists = ['omitted' => [], 'is_whole' => $record->isWhole()];
        $lists['gpu_weight'] = Record::number($record->word('gpu_weight') ?? '');
        foreach (Schema::get('overview') as $name => $fields) {
            $lists[$name] = $record->rows($name, $fields);
            $lists['omitted'][$name] = (int) $record->word("{$name}_omitted");
        }
        return $lists;
    }

    private function record(string $subject): Record
    {
        $record = new Record('');
        foreach ($this->live("/^jobmond_{$this->backend}_{$subject}_(\\d+)$/") as $name => $metric) {
            $record->add((int) $name[1], $metric->value);
        }
        return $record;
    }

    public function nodes(): array
    {
        $record = $this->record('nodes');
        $nodes = [];
        foreach ($record->items('nodes') as $item) {
            if ($node = Record::node($item)) {
                $nodes["node $node[name]"] = $node + ['backend' => $this->backend];
            } else {
                $this->unreadable++;
            }
        }
        foreach ($record->items('notes') as $note) {
            [$name, $word, $withheld, $cause] = array_pad(explode(',', $note), 4, '');
            if (isset($nodes["node $name"])) {
                $nodes["node $name"] += [
                    'scheduler_state' => rawurldecode($word),
                    'cores_withheld' => Record::number($withheld),
                    'withheld_for' => $cause,
                ];
            }
        }
        return array_values($nodes);
    }

    /** One at a time, since all of them taken apart would not fit PHP's memory. */
    public function jobs(): \Generator
    {
        foreach ($this->current($this->jobRecords()) as $record) {
            $job = $record->job();
            if ($record->reported < $this->heartbeat()) {
                unset($job['places']); // the queue has moved on
            }
            yield ['backend' => $this->backend] + $job;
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
     * Those of the heartbeat's poll or a later one. But gmond and gmetad can be read halfway through
     * an update, and packets get lost: while jobs are missing by jobmond's own count, the poll
     * before fills the gaps.
     *
     * @param Record[] $records
     */
    private function current(array $records): array
    {
        $heartbeat = $this->heartbeat();
        $since = fn (int $time): array => array_filter($records, fn (Record $record) => $record->reported >= $time);
        $times = array_column($records, 'reported');
        // While the next poll is being sent, the counts are already its own.
        if (max([0, ...$times]) > $heartbeat || !$this->shortfall($since($heartbeat))) {
            return $since($heartbeat);
        }
        $filled = $since(max([0, ...array_diff($times, [$heartbeat])]));
        $this->missing = empty($this->figures['records_omitted']) ? $this->shortfall($filled) : 0;
        return $filled;
    }

    private function heartbeat(): int
    {
        return (int) ($this->metrics["jobmond_{$this->backend}_heartbeat"]->value ?? 0);
    }

    private function shortfall(array $records): int
    {
        $counts = array_flip(Schema::get('job_counts')[$this->kind] ?? []);
        $counted = array_sum(array_intersect_key($this->figures, $counts));
        $listed = array_sum(array_map(fn (Record $record): int => (int) ($record->word('count') ?? 1), $records));
        return (int) max($counted - ($this->figures['records_omitted'] ?? 0) - $listed, 0);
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
