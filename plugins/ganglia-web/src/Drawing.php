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
        // No SI prefixes, where "500 m" minutes would be half a minute. Below 1, the axis would lack digits.
        $graph['units-exponent'] = '0';
        $graph['upper-limit'] = '1';
        $drawing = new self((string) $rrd_dir, (string) $context, $definition);
        $series = $drawing->series();
        $graph['height'] += $size === 'medium' ? Report::heightAdjustment(count($series)) : 0;
        $statistics = $conf['graphreport_stats'] ? $conf['graphreport_stat_items'] : [];
        $legend = new Legend($definition, array_column($series, 'label'), $statistics, (int) $graph['width']);
        $graph['series'] = $series
            ? $drawing->arguments($series, $legend)
            : 'HRULE:1#FFCC33:"gmetad has stored nothing of this graph"';
        return $graph;
    }

    private function __construct(string $folder, string $context, array $definition)
    {
        $this->folder = $folder;
        $this->context = $context;
        $this->definition = $definition;
    }

    /** Those that have a file. Queues and the like are found by their files, which last while one is not sent. */
    private function series(): array
    {
        $ours = $this->definition['jobmond'];
        $each = empty($ours['per_queue']) // as an earlier release wrote it
            ? $ours['each'] ?? null
            : ['group' => 'queue', 'measure' => $ours['per_queue'], 'type' => 'stack'];
        if ($each && is_dir($this->folder)) {
            $names = Report::namesIn(preg_filter('/\.rrd$/', '', scandir($this->folder)), $ours['backend'], $each);
            uksort($names, fn ($a, $b): int => filemtime("$this->folder/$b.rrd") <=> filemtime("$this->folder/$a.rrd"));
            $names = array_slice($names, 0, count(Schema::get('colours_of_names')));
            return $this->withClusterFigure(Report::seriesOf($names, $each['type']), $each);
        }
        $hasFile = fn (array $series): bool => is_file("$this->folder/$series[metric].rrd");
        $series = array_values(array_filter($this->definition['series'], $hasFile));
        if (($series[0]['metric'] ?? null) === "jobmond_$ours[backend]_up") {
            array_splice($series, 1, 0, [['is_outage' => true] + Schema::get('outage') + $series[0]]);
        }
        return $series;
    }

    /** Behind lines goes the cluster's whole figure, and on a stack what that lacks of it. */
    private function withClusterFigure(array $series, array $each): array
    {
        $prefix = "jobmond_{$this->definition['jobmond']['backend']}_";
        $all = ['metric' => $prefix . $each['measure']] + Schema::get('cluster_figure');
        if (!is_file("$this->folder/$all[metric].rrd")) {
            return $series;
        }
        if (!empty($each['rest'])) {
            $parts = array_map(fn (array $part): string => substr($part['metric'], strlen($prefix)), $series);
            return [...$series, ['label' => $each['rest'], 'minus' => $parts] + $all];
        }
        return empty($each['whole']) ? $series : [['label' => $each['whole']] + $all, ...$series];
    }

    private function arguments(array $series, Legend $legend): string
    {
        $prefix = "jobmond_{$this->definition['jobmond']['backend']}";
        $up = "{$prefix}_up";
        $hasUp = is_file("$this->folder/$up.rrd");
        $values = $hasUp ? $this->define('up', $up, 'sum') : '';
        $drawn = $legend->headings();
        $lines = 0;
        foreach ($series as $index => ['metric' => $metric, 'label' => $label, 'color' => $colour, 'type' => $type]) {
            $value = $this->value($metric, "$index", $values);
            $parts = '';
            foreach ($series[$index]['minus'] ?? [] as $number => $part) {
                if (is_file("$this->folder/{$prefix}_$part.rrd")) {
                    $parts .= ',' . $this->value("{$prefix}_$part", "{$index}p$number", $values) . ',ADDNAN';
                }
            }
            $value .= $parts ? ",0$parts,-,0,MAX" : '';
            if (isset($series[$index]['is_outage'])) {
                $value = '1,up,1,MIN,-';
                // Over the whole height too, as a count of records may dwarf it.
                $drawn = " TICK:'a$index'#" . Report::plain($colour) . '40:1' . $drawn;
            } elseif ($metric === $up) { // the sum, which is 0 both after a failed poll and when nobody sends
                $value = 'up,1,MIN';
            } elseif ($hasUp) { // after a failed poll, gmond still has the last good figures
                $value = "up,UN,1,up,IF,0,GT,$value,UNKN,IF";
            }
            $values .= " CDEF:'a$index'=$value," . (float) ($this->definition['scale'] ?? 1) . ',*';
            $shape = $type === 'line' ? 'LINE2' : ($index ? 'STACK' : 'AREA');
            // Through the gaps of a line, an earlier one of the same height shows.
            $dashes = $type === 'line' && $lines++ ? ':dashes=8,4:dash-offset=' . 5 * $lines % 12 : '';
            $drawn .= " $shape:'a$index'#" . Report::plain($colour) . ":'{$legend->label($label)}'$dashes "
                . $legend->figures("a$index", $label);
        }
        return "$values $drawn ";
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
        // Below 1, nobody sent it for a part of the step, or gmetad's cleanup took it out of a grid's sum.
        $senders = $isOneSender ? "num$id" : "num$id,1,MIN";
        return "num$id,0,GT,sum$id,$senders,/,UNKN,IF";
    }

    private function define(string $name, string $metric, string $source): string
    {
        return " DEF:'$name'=" . escapeshellarg(addcslashes("$this->folder/$metric.rrd", ':')) . ":'$source':AVERAGE";
    }
}
