<?php

declare(strict_types=1);

namespace Jobmond;

/** One graph of one backend, made from the schema's template for backends of its kind. */
final class Report
{
    private const LONGEST_LEGEND = 8;
    private const LEGEND_LINE_PIXELS = 14;

    public string $name;
    public string $backend;
    public array $template;
    private string $backendTitle;

    /** @return array<string, self> by name, in the order in which they are shown */
    public static function ofBackend(string $backend, string $title, string $kind): array
    {
        $templates = Schema::get('reports')[$kind];
        return array_column(array_map(fn (array $one) => new self($backend, $title, $one), $templates), null, 'name');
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
        $mark = json_decode(file_get_contents($file), true)['jobmond']['made_as'] ?? null;
        return isset(self::bundled()[$name]) || $mark === self::mark($name);
    }

    private function __construct(string $backend, string $title, array $template)
    {
        $this->name = "jobmond_{$backend}_$template[subject]_report";
        $this->backend = $backend;
        $this->backendTitle = $title;
        $this->template = $template;
    }

    /** False if the graph would stay empty. After a failed poll, nobody can tell. */
    public function suits(Feed $feed): bool
    {
        if ($feed->state() !== 'ok') {
            return true;
        }
        if ($needed = $this->template['needs']) {
            $figure = $feed->figures[$needed] ?? null;
            return $this->template['needs_above_zero'] ? $figure > 0 : $figure !== null;
        }
        $drawn = array_flip(array_column($this->template['series'], 'metric'));
        return isset(Schema::get('backends')[$this->backend]) || array_intersect_key($drawn, $feed->figures);
    }

    /** The frontend's JSON form of a report. */
    public function definition(): array
    {
        $series = array_map(
            fn (array $one) => ['metric' => "jobmond_{$this->backend}_$one[metric]", 'line_width' => '2'] + $one,
            $this->template['series']
        );
        return array_filter([
            'report_name' => $this->name,
            'report_type' => 'standard',
            'title' => "$this->backendTitle {$this->template['title']}",
            'vertical_label' => $this->template['units'],
            // Graphs of one height fill a page in even rows.
            'height_adjustment' => self::LEGEND_LINE_PIXELS * (self::LONGEST_LEGEND - count($series)),
            'scale' => $this->template['scale'],
            'jobmond' => ['made_as' => self::mark($this->name)],
            'series' => $series,
        ], fn ($value): bool => $value !== null);
    }

    /** A checksum, which unlike the name does not follow along when a copy is renamed with sed. */
    private static function mark(string $name): string
    {
        return hash('crc32b', $name);
    }
}
