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
    /** @var array<string, Report> */
    public array $reports = [];

    public function __construct(string $cluster, array $hosts)
    {
        $this->cluster = $cluster;
        $this->feeds = array_filter(Feed::all($hosts), fn (Feed $feed): bool => $feed->state() !== 'silent');
        foreach ($this->feeds as $feed) {
            $reports = Report::ofBackend($feed->backend, $feed->title, $feed->kind);
            $this->reports += array_filter($reports, fn (Report $one): bool => $one->suits($feed));
        }
        foreach (Schema::nodeBackends() as $backend) {
            if (array_column($hosts, "jobmond_{$backend}_cores_busy")) {
                $this->reports += Report::ofBackend($backend, Schema::get('backends')[$backend]['title'], 'node');
            }
        }
    }

    public function onClusterPage(): array
    {
        return array_keys(array_filter($this->reports, fn (Report $one): bool => $one->template['on_cluster_page']));
    }

    public function view(string $name): array
    {
        $items = $byQueue = [];
        foreach (array_keys($this->reports) as $report) {
            $items[] = ['graph' => $report, 'cluster' => $this->cluster];
        }
        foreach ($this->feeds as $feed) {
            array_push($byQueue, ...($feed->kind === 'batch' ? $this->byQueue($feed) : []));
        }
        return [
            'view_name' => $name,
            'view_type' => 'standard',
            'default_size' => 'medium',
            'jobmond_backends' => array_column($this->feeds, 'backend'),
            'items' => [...$items, ...$byQueue], // last, as their heights vary with the queues
        ];
    }

    private function byQueue(Feed $feed): array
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
                'title' => "$feed->title $title by queue",
                'vertical_label' => 'cores',
            ];
        }
        return $items;
    }
}
