<?php

declare(strict_types=1);

namespace Jobmond;

/** Which graphs suit one cluster, from what jobmond sends there. */
final class Dashboard
{
    private const BY_QUEUE = ['cores_used' => 'cores used', 'cores_waiting' => 'cores waited for'];

    public string $cluster;
    /** @var array<string, Feed> */
    public array $feeds;
    public array $reports;

    /** @return array<string, array> the definitions that we ship, by name, in their order */
    public static function shipped(): array
    {
        $reports = [];
        foreach (glob(dirname(__DIR__) . '/graph.d/*_report.json') as $file) {
            $reports[basename($file, '.json')] = json_decode(file_get_contents($file), true);
        }
        uasort($reports, fn (array $a, array $b): int => $a['jobmond']['order'] <=> $b['jobmond']['order']);
        return $reports;
    }

    public function __construct(string $cluster, array $hosts)
    {
        $this->cluster = $cluster;
        $this->feeds = array_filter(Feed::all($hosts), fn (Feed $feed): bool => $feed->state() !== 'silent');
        $onNodes = (bool) array_column($hosts, 'jobmond_node_cores_busy');
        $this->reports = array_filter(self::shipped(), function (array $report) use ($onNodes): bool {
            $backend = $report['jobmond']['backend'];
            $feed = $this->feeds[$backend] ?? null;
            return $backend === 'node' ? $onNodes : $feed && self::suits($report, $feed);
        });
    }

    public function onClusterPage(): array
    {
        return array_keys(array_filter($this->reports, fn (array $one): bool => $one['jobmond']['on_cluster_page']));
    }

    public function view(string $name): array
    {
        $items = $byQueue = [];
        foreach ($this->reports as $report => $definition) {
            $items[] = ['graph' => $report, 'cluster' => $this->cluster];
            $backend = $definition['jobmond']['backend'];
            if ($report === "jobmond_{$backend}_jobs_report") {
                array_push($byQueue, ...$this->byQueue($this->feeds[$backend], strtok($definition['title'], ' ')));
            }
        }
        return [
            'view_name' => $name,
            'view_type' => 'standard',
            'default_size' => 'medium',
            'jobmond_backends' => array_column($this->feeds, 'backend'),
            'items' => [...$items, ...$byQueue], // last, as their heights vary with the queues
        ];
    }

    /** Leaves out the graphs that would stay empty. After a failed poll nobody can tell which. */
    private static function suits(array $report, Feed $feed): bool
    {
        switch ($feed->state() === 'ok' ? $report['report_name'] : null) {
            case "jobmond_{$feed->backend}_gpus_report":
                return !empty($feed->figures['gpus_total']);
            case "jobmond_{$feed->backend}_efficiency_report":
                return isset($feed->figures['cores_measured']);
            default:
                return true;
        }
    }

    private function byQueue(Feed $feed, string $scheduler): array
    {
        $items = [];
        foreach (self::BY_QUEUE as $measure => $title) {
            $items[] = [
                'aggregate_graph' => 'true',
                'cluster' => $this->cluster,
                'host_regex' => [['regex' => '^' . preg_quote($feed->host, '/') . '$']],
                // With a group in the pattern, the legend shows the match alone: the queue's name.
                'metric_regex' => [['regex' => "(?<=^jobmond_{$feed->backend}_queue_).+(?=_$measure$)()"]],
                'exclude_host_from_legend_label' => 'true',
                'graph_type' => 'stack',
                'title' => "$scheduler $title by queue",
                'vertical_label' => 'cores',
            ];
        }
        return $items;
    }
}
