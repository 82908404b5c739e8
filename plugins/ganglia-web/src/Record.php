<?php

declare(strict_types=1);

namespace Jobmond;

/** The chunks of one `key=value` record. Anyone can send one, so each key is given its type here. */
final class Record
{
    private const LISTS = ['list' => true, 'encoded_list' => true, 'table' => true];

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
        return isset(Schema::get('job_states')[$this->word('status')]); // none without a time, either
    }

    /** One key's value, without the cost of taking the whole record apart. */
    public function word(string $key): ?string
    {
        $text = $this->newest === '' ? '' : " $this->newest " . implode(' ', $this->chunks);
        return preg_match("/ $key=(\\S*)/", $text, $pair) ? $pair[1] : null;
    }

    /** @return string[] the items of one list, from all chunks */
    public function items(string $key): array
    {
        preg_match_all("/ $key=(\\S*)/", ' ' . implode(' ', $this->currentChunks()), $lists);
        return $lists[1] ? explode(';', implode(';', $lists[1])) : [];
    }

    /**
     * The items of one list, by field. Chunks of two polls may both have an item, or that of one name.
     *
     * @param array<string, string> $fields the form of each
     */
    public function rows(string $key, array $fields): array
    {
        $rows = [];
        foreach ($this->items($key) as $item) {
            $cells = array_slice(explode(',', $item), 0, count($fields)); // a later release may add some
            if (count($cells) === count($fields)) {
                $read = fn (string $form, string $cell) => $form === 'text' && $cell !== ''
                    ? rawurldecode($cell) : self::number($cell);
                $rows[array_key_first($fields) === 'name' ? $cells[0] : $item]
                    = array_combine(array_keys($fields), array_map($read, $fields, $cells));
            }
        }
        return array_values($rows);
    }

    public function isWhole(): bool
    {
        return count($this->currentChunks()) >= (int) $this->word('chunks');
    }

    /** The text of each key; for a list, its items. */
    private function fields(): array
    {
        $forms = Schema::get('keys');
        $fields = $decoded = [];
        foreach ($this->currentChunks() as $chunk) {
            foreach (explode(' ', $chunk) as $pair) {
                [$key, $value] = explode('=', $pair, 2) + ['', ''];
                if (isset(self::LISTS[$forms[$key] ?? ''])) {
                    $fields[$key] = [...$fields[$key] ?? [], ...explode(';', $value)];
                } elseif (substr($key, -8) !== '_encoded') {
                    $fields[$key] = $value;
                } elseif (($forms[$key = substr($key, 0, -8)] ?? 'text') === 'text') {
                    $decoded[$key] = rawurldecode($value);
                }
            }
        }
        unset($fields[''], $decoded['']);
        return array_replace($fields, $decoded);
    }

    /** What should be a number and is not one is unknown. A backend's own keys are also in `details`. */
    public function job(): array
    {
        $forms = Schema::get('keys');
        $job = $details = [];
        foreach ($this->fields() as $key => $text) {
            $form = $forms[$key] ?? null;
            if ($form === null) {
                $details[$key] = $text;
            }
            $value = self::read($form ?? 'signed', $text);
            if ($value !== null) {
                $job[$key] = $value;
            }
        }
        $job['details'] = $details ? (object) $details : null;
        $job['key'] = $this->wireId;
        $job['id'] ??= $this->wireId;
        $job['state'] = Schema::get('job_states')[$this->word('status')];
        $job['reported'] = $this->reported;
        $job['incomplete'] = count($this->currentChunks()) < ($job['chunks'] ?? 1);
        if (in_array($job['state'], Schema::get('waiting_states'), true)) {
            $job['node_count'] = self::read('number', $job['nodes'][0] ?? '');
            $job['nodes'] = [];
        }
        $job['nodes'] = array_values(array_unique($job['nodes'] ?? []));
        unset($job['status'], $job['backend']);
        return $job + ['requested_time' => null, 'requested_memory' => null];
    }

    /** @param string|string[] $text */
    private static function read(string $form, $text)
    {
        switch ($form) {
            case 'number':
                return ($number = self::number($text)) < 0 ? null : $number;
            case 'signed':
                return self::number($text);
            case 'flag':
                return $text === '1' ? 1 : null;
            case 'duration':
                return preg_match('/^(\d{1,15}):(\d\d):(\d\d)$/', $text, $time)
                    ? $time[1] * 3600 + $time[2] * 60 + $time[3] : null;
            case 'size':
                $powers = array_flip(Schema::get('size_units'));
                return preg_match('/^(\d{1,18})([a-z]+)$/', $text, $size) && isset($powers[$size[2]])
                    ? $size[1] * 1024 ** $powers[$size[2]] : null;
            case 'encoded_list':
                return array_map('rawurldecode', $text);
            case 'table':
                return array_map(fn (string $row): array => array_map('rawurldecode', explode(',', $row)), $text);
            default:
                return $text;
        }
    }

    /** One item of a node record, or null if it is none. */
    public static function node(string $item): ?array
    {
        [$name, $state, $coresUsed, $cores, $gpusUsed, $gpus, $reason] = array_pad(explode(',', $item), 7, '');
        $counts = ['cores_used' => $coresUsed, 'cores' => $cores, 'gpus_used' => $gpusUsed, 'gpus' => $gpus];
        return in_array($state, Schema::get('node_states'), true)
            ? ['name' => $name, 'state' => $state, 'reason' => rawurldecode($reason)]
                + array_map([self::class, 'number'], $counts)
            : null;
    }

    /** @return int|float|null */
    public static function number(string $text)
    {
        return is_numeric($text) && abs((float) $text) < 1e20 ? $text + 0 : null;
    }

    /** A record that has shrunk leaves its last chunks behind until they expire. */
    private function currentChunks(): array
    {
        $count = preg_match('/ chunks=(\d+)/', $this->newest, $given) ? (int) $given[1] : 1;
        ksort($this->chunks);
        $chunks = array_filter($this->chunks, fn (int $number): bool => $number < $count, ARRAY_FILTER_USE_KEY);
        // Under MONARCH_ARCHIVER they move round. The true first one names the backend.
        $first = $count > 1 ? (int) key(preg_grep('/ backend=/', array_values($chunks))) : 0;
        return $first ? [...array_slice($chunks, $first), ...array_slice($chunks, 0, $first)] : $chunks;
    }
}
