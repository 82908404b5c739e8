<?php

declare(strict_types=1);

namespace Jobmond;

/** One graph of one backend, made from the schema's template for backends of its kind. */
final class Report
{
    private const FIRST_LINE = "<?php // Made by jobmond-web.\n";
    private const LONGEST_LEGEND = 10;
    private const LEGEND_LINE_PIXELS = 14;

    public string $name;
    public string $backend;
    public array $template;
    private string $backendTitle;
    private string $kind;
    /** @var string[] the metrics that the backend sends now */
    private array $metrics;

    /** @return array<string, self> by name, in the order in which they are shown */
    public static function ofBackend(string $backend, string $title, string $kind, array $metrics = []): array
    {
        $make = fn (array $template): self => new self($backend, $title, $kind, $template, $metrics);
        return array_column(array_map($make, Schema::get('reports')[$kind]), null, 'name');
    }

    /** @return array<string, self> */
    public static function bundled(): array
    {
        $reports = [];
        foreach (Schema::get('backends') as $backend => ['title' => $title, 'kind' => $kind]) {
            $reports += self::ofBackend($backend, $title, $kind);
        }
        return $reports;
    }

    /** Whether we made this report's file. A site's copy of one, under another name, is the site's. */
    public static function isOurs(string $file): bool
    {
        $name = basename($file, '.json');
        $ours = JsonFile::read($file)['jobmond'] ?? null;
        $isOfEarlierRelease = isset($ours['on_cluster_page'], self::bundled()[$name]); // which left no mark
        return $isOfEarlierRelease || ($ours['made_as'] ?? null) === self::mark($name);
    }

    /** The same for its PHP file, which goes with the JSON file beside it. */
    public static function codeIsOurs(string $file): bool
    {
        $json = substr($file, 0, -strlen('php')) . 'json';
        return is_file($file) && strpos(file_get_contents($file), self::FIRST_LINE) === 0
            && (!file_exists($json) || self::isOurs($json));
    }

    /** A checksum, which unlike the name does not follow along when a copy is renamed with sed. */
    public static function mark(string $name): string
    {
        return hash('crc32b', $name);
    }

    /** Text that is safe on rrdtool's command line, which the frontend gives to a shell. */
    public static function plain(string $text): string
    {
        return preg_replace('#[^\w ./+,-]#', '_', $text);
    }

    /** Graphs of one height fill a page in even rows. */
    public static function heightAdjustment(int $series): int
    {
        return self::LEGEND_LINE_PIXELS * max(self::LONGEST_LEGEND - $series, 0);
    }

    /** @return array<string, string> by metric, the names that a template's `each` stands for */
    public static function namesIn(array $metrics, string $backend, array $each): array
    {
        $pattern = "/^jobmond_{$backend}_$each[group]_([\\w-]+)_$each[measure]$/";
        return array_map([self::class, 'withDots'], preg_filter($pattern, '$1', array_combine($metrics, $metrics)));
    }

    /** In a metric's name, `all.q` is `all_q-CHECKSUM`. The checksum tells whether a guess at the dots is right. */
    private static function withDots(string $part): string
    {
        $cleaned = (string) substr($part, 0, -9);
        foreach ([strtr($cleaned, '_', '.'), preg_replace('/_([^_]*)$/', '.$1', $cleaned)] as $name) {
            if (substr($part, -9) === '-' . hash('crc32b', $name)) {
                return $name;
            }
        }
        return $part;
    }

    /** A series for each of those queues, accounts or the like. */
    public static function seriesOf(array $names, string $type): array
    {
        asort($names, SORT_NATURAL);
        $colours = Schema::get('colours_of_names');
        return array_map(fn (string $metric, int $index): array => [
            'metric' => $metric,
            'label' => $names[$metric],
            'color' => $colours[$index % count($colours)],
            'type' => $type,
            'line_width' => '2',
        ], array_keys($names), array_keys(array_values($names)));
    }

    private function __construct(string $backend, string $title, string $kind, array $template, array $metrics)
    {
        $this->name = "jobmond_{$backend}_$template[subject]_report";
        $this->backend = $backend;
        $this->backendTitle = $title;
        $this->kind = $kind;
        $this->template = $template + Schema::get('report_defaults');
        $this->metrics = $metrics;
    }

    /** False if the graph would stay empty, as far as the backend's present figures tell. */
    public function suits(Feed $feed): bool
    {
        if ($needed = $this->template['needs']) {
            $figure = $feed->figures[$needed] ?? null;
            return $this->template['needs_above_zero'] ? $figure > 0 : $figure !== null;
        }
        $isBundled = isset(Schema::get('backends')[$this->backend]);
        if (!$this->template['if_sent'] && ($isBundled || $this->template['each'])) {
            return true;
        }
        return (bool) array_intersect(array_column($this->series(), 'metric'), $this->metrics);
    }

    /** The frontend's JSON form of a report. While no name is sent, those of its earlier form stay. */
    public function definition(array $earlierSeries): array
    {
        $series = $this->series() ?: $earlierSeries;
        return array_filter([
            'report_name' => $this->name,
            'report_type' => 'standard',
            'title' => "$this->backendTitle {$this->template['title']}",
            'vertical_label' => $this->template['units'],
            'height_adjustment' => self::heightAdjustment(count($series)),
            'scale' => $this->template['scale'],
            'jobmond' => [
                'decimals' => $this->template['decimals'],
                'made_as' => self::mark($this->name),
                'backend' => $this->backend,
                'adds_up' => $this->kind === 'node',
                'each' => $this->template['each'],
            ],
            'series' => $series,
        ], fn ($value): bool => $value !== null);
    }

    /** The frontend prefers this to the JSON file, which alone serves where Graphite draws the graphs. */
    public function code(): string
    {
        $loader = var_export(__DIR__ . '/load.php', true);
        return self::FIRST_LINE . <<<PHP
            require_once $loader;

            function graph_$this->name(&\$graph)
            {
                return \\Jobmond\\Drawing::draw(\$graph, __DIR__ . '/$this->name.json');
            }

            PHP;
    }

    private function series(): array
    {
        if ($each = $this->template['each']) {
            return self::seriesOf(self::namesIn($this->metrics, $this->backend, $each), $each['type']);
        }
        return array_map(
            fn (array $line) => ['metric' => "jobmond_{$this->backend}_$line[metric]", 'line_width' => '2'] + $line,
            $this->template['series']
        );
    }
}
