<?php

declare(strict_types=1);

namespace Jobmond;

/** The chunks of one `key=value` record. Anyone can send one, so each key is given its type here. */
final class Record
{
    private const STATES = [
        'R' => 'running', 'Q' => 'queued', 'H' => 'held', 'S' => 'suspended',
        'C' => 'completed', 'F' => 'failed', 'U' => 'unknown',
    ];
    private const NODE_STATES = ['idle', 'mixed', 'allocated', 'offline', 'down', 'powered_down', 'unknown'];
    private const LISTS = ['nodes' => true, 'categories' => true, 'verdict_text' => true, 'workers_blocked' => true];
    private const TEXTS = [
        'id' => true, 'name' => true, 'owner' => true, 'queue' => true, 'account' => true, 'qos' => true,
        'reason' => true, 'reason_class' => true, 'outcome' => true, 'verdict' => true, 'domain' => true,
        'foreman_of' => true, 'requested_time' => true, 'requested_memory' => true,
    ];
    private const BYTES = ['b' => 1, 'kb' => 1 << 10, 'mb' => 1 << 20, 'gb' => 1 << 30];

    public int $reported = 0;
    private string $wireId;
    private string $newest = '';
    /** @var array<int, string> */
    private array $chunks = [];

    public function __construct(string $wireId)
    {
        $this->wireId = $wireId;
    }

    public function add(int $number, string $chunk): void
    {
        $this->chunks[$number] = $chunk;
        if (preg_match('/(?:^| )reported=(\d{1,11})(?: |$)/', $chunk, $time) && $time[1] > $this->reported) {
            $this->reported = (int) $time[1];
            $this->newest = $chunk;
        }
    }

    public function isJob(): bool
    {
        return isset(self::STATES[$this->word('status')]); // none without a time, either
    }

    /** One key's value, without the cost of taking the whole record apart. */
    public function word(string $key): ?string
    {
        $text = $this->newest === '' ? '' : " $this->newest " . implode(' ', $this->chunks);
        return preg_match("/ $key=(\\S*)/", $text, $pair) ? $pair[1] : null;
    }

    /** Lists, texts and numbers. Whatever should be a number and is not one is unknown. */
    public function fields(): array
    {
        $fields = $decoded = [];
        foreach ($this->currentChunks() as $chunk) {
            foreach (explode(' ', $chunk) as $pair) {
                [$key, $value] = explode('=', $pair, 2) + ['', ''];
                if (isset(self::TEXTS[$key])) {
                    $fields[$key] = $value;
                } elseif (isset(self::LISTS[$key])) {
                    $fields[$key] = [...$fields[$key] ?? [], ...explode(';', $value)];
                } elseif (substr($key, -8) === '_encoded') {
                    $decoded[substr($key, 0, -8)] = rawurldecode($value);
                } elseif (($number = self::number($value)) !== null) {
                    $fields[$key] = $number;
                }
            }
        }
        return array_intersect_key($decoded, self::TEXTS) + $fields;
    }

    public function job(): array
    {
        $job = $this->fields();
        $job['key'] = $this->wireId;
        $job['id'] ??= $this->wireId;
        $job['state'] = self::STATES[$this->word('status')];
        $job['reported'] = $this->reported;
        $job['incomplete'] = count($this->currentChunks()) < ($job['chunks'] ?? 1);
        if ($job['state'] === 'queued' || $job['state'] === 'held') {
            $job['node_count'] = self::number($job['nodes'][0] ?? '');
            $job['nodes'] = [];
        }
        $job['nodes'] = array_values(array_unique($job['nodes'] ?? []));
        $job['requested_time'] = preg_match('/^(\d{1,9}):(\d\d):(\d\d)$/', $job['requested_time'] ?? '', $time)
            ? $time[1] * 3600 + $time[2] * 60 + $time[3] : null;
        $job['requested_memory'] = preg_match('/^(\d{1,18})([gmk]?b)$/', $job['requested_memory'] ?? '', $size)
            ? $size[1] * self::BYTES[$size[2]] : null;
        foreach (['verdict_text', 'workers_blocked'] as $key) {
            if (isset($job[$key])) {
                $job[$key] = array_map('rawurldecode', $job[$key]);
            }
        }
        foreach ($job['categories'] ?? [] as $index => $item) {
            $job['categories'][$index] = array_map('rawurldecode', explode(',', $item));
        }
        return $job;
    }

    /** One item of a node record, or null if it is none. */
    public static function node(string $item): ?array
    {
        [$name, $state, $coresUsed, $cores, $gpusUsed, $gpus, $reason] = array_pad(explode(',', $item), 7, '');
        $counts = ['cores_used' => $coresUsed, 'cores' => $cores, 'gpus_used' => $gpusUsed, 'gpus' => $gpus];
        return in_array($state, self::NODE_STATES, true)
            ? ['name' => $name, 'state' => $state, 'reason' => rawurldecode($reason)]
                + array_map([self::class, 'number'], $counts)
            : null;
    }

    /** @return int|float|null */
    public static function number(string $text)
    {
        return is_numeric($text) && is_finite((float) $text) ? $text + 0 : null;
    }

    /** A record that has shrunk leaves its last chunks behind until they expire. */
    private function currentChunks(): array
    {
        $count = preg_match('/ chunks=(\d+)/', $this->newest, $given) ? (int) $given[1] : 1;
        ksort($this->chunks);
        return array_filter($this->chunks, fn (int $number): bool => $number < $count, ARRAY_FILTER_USE_KEY);
    }
}
