<?php

declare(strict_types=1);

namespace Jobmond;

/**
 * Turns a report's definition into rrdtool's arguments, inside the frontend's graph.php.
 *
 * The frontend would draw a cluster's `sum` of each metric. That is 0 when nobody sends it, and
 * double when two hosts do. Divided by `num`, the number of senders, it is right in both cases.
 */
final class Drawing
{
    private const MOST_QUEUES = 64;

    private string $folder;
    private string $context;
    private array $definition;

    /** `$graph` holds rrdtool's options. The globals are graph.php's. */
    public static function draw(array &$graph, string $definitionFile): array
    {
        global $conf, $context, $rrd_dir, $size;
        $definition = json_decode(file_get_contents($definitionFile), true);
        $graph['title'] = Report::plain($definition['title']);
        $graph['vertical-label'] = Report::plain($definition['vertical_label']);
        $graph['lower-limit'] = '0';
        $drawing = new self((string) $rrd_dir, (string) $context, $definition);
        $series = $drawing->series();
        $graph['height'] += $size === 'medium' ? Report::heightAdjustment(count($series)) : 0;
        $graph['series'] = $series
            ? $drawing->arguments($series, $conf['graphreport_stats'] ? $conf['graphreport_stat_items'] : [])
            : 'HRULE:1#FFCC33:"gmetad has stored nothing of this graph"';
        return $graph;
    }

    private function __construct(string $folder, string $context, array $definition)
    {
        $this->folder = $folder;
        $this->context = $context;
        $this->definition = $definition;
    }

    /** Those that have a file. Queues are found by their files, which last while a queue is not sent. */
    private function series(): array
    {
        ['backend' => $backend, 'per_queue' => $measure] = $this->definition['jobmond'];
        if ($measure && is_dir($this->folder)) {
            $files = preg_grep("/^jobmond_{$backend}_queue_[\\w-]+_$measure\\.rrd$/", scandir($this->folder));
            usort($files, fn ($a, $b): int => filemtime("$this->folder/$b") <=> filemtime("$this->folder/$a"));
            $metrics = array_map(fn ($file) => basename($file, '.rrd'), array_slice($files, 0, self::MOST_QUEUES));
            return Report::queueSeries($backend, $measure, $metrics);
        }
        $hasFile = fn (array $one): bool => is_file("$this->folder/$one[metric].rrd");
        return array_values(array_filter($this->definition['series'], $hasFile));
    }

    private function arguments(array $series, array $statistics): string
    {
        $prefix = "jobmond_{$this->definition['jobmond']['backend']}";
        $up = "{$prefix}_up";
        $hasUp = is_file("$this->folder/$up.rrd");
        $values = $hasUp ? $this->define('up', $up, 'sum') : '';
        $drawn = '';
        $width = max(array_map('strlen', array_column($series, 'label')));
        foreach ($series as $index => ['metric' => $metric, 'label' => $label, 'color' => $colour, 'type' => $type]) {
            $value = $this->value($metric, "$index", $values);
            foreach ($series[$index]['minus'] ?? [] as $number => $part) {
                if (is_file("$this->folder/{$prefix}_$part.rrd")) {
                    $value .= ',' . $this->value("{$prefix}_$part", "{$index}p$number", $values) . ',-1,*,ADDNAN';
                }
            }
            if ($hasUp && $metric !== $up) { // after a failed poll, gmond still has the last good figures
                $value = "up,UN,1,up,IF,0,GT,$value,UNKN,IF";
            }
            $values .= " CDEF:'a$index'=$value," . (float) ($this->definition['scale'] ?? 1) . ',*';
            $shape = $type === 'line' ? 'LINE2' : ($index ? 'STACK' : 'AREA');
            $drawn .= " $shape:'a$index'#" . Report::plain($colour) . ":'" . str_pad(Report::plain($label), $width)
                . "' " . \legendEntry("a$index", $statistics);
        }
        return "$values $drawn";
    }

    /** An expression for the metric. What that has to have defined is added to `$definitions`. */
    private function value(string $metric, string $id, string &$definitions): string
    {
        $definitions .= $this->define("sum$id", $metric, 'sum');
        if ($this->context === 'host') {
            return "sum$id";
        }
        $definitions .= $this->define("num$id", $metric, 'num');
        // Nodes' figures are meant to add up, and so are those of a grid's clusters.
        $isOneSender = $this->context === 'cluster' && !$this->definition['jobmond']['adds_up'];
        return "num$id,0,GT,sum$id" . ($isOneSender ? ",num$id,/" : '') . ',UNKN,IF';
    }

    private function define(string $name, string $metric, string $source): string
    {
        return " DEF:'$name'=" . escapeshellarg(addcslashes("$this->folder/$metric.rrd", ':')) . ":'$source':AVERAGE";
    }
}
