<?php

declare(strict_types=1);

namespace Jobmond;

/** Which graphs suit one cluster, from what jobmond sends there. */
final class Dashboard
{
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
            $reports = Report::ofBackend($feed->backend, $feed->title, $feed->kind, array_keys($hosts[$feed->host]));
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
        foreach ($this->reports as $report) {
            $item = ['graph' => $report->name, 'cluster' => $this->cluster];
            $report->template['per_queue'] ? $byQueue[] = $item : $items[] = $item;
        }
        return [
            'view_name' => $name,
            'view_type' => 'standard',
            'default_size' => 'medium',
            'jobmond_backends' => array_column($this->feeds, 'backend'),
            'items' => [...$items, ...$byQueue], // last, as their heights vary with the queues
        ];
    }
}
