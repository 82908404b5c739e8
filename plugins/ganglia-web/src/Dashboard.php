<?php

declare(strict_types=1);

namespace Jobmond;

/** Which graphs suit one cluster: by what jobmond sends there now, and by what its view already has. */
final class Dashboard
{
    public string $cluster;
    /** @var array<string, Feed> the backends that send now */
    public array $feeds;
    /** @var string[] those that sent at an earlier `enable`, and do not now */
    public array $quietBackends;
    /** @var array<string, Report> */
    public array $reports = [];
    /** @var string[] the reports of the earlier view */
    private array $earlier;

    public function __construct(string $cluster, array $hosts, array $earlierView)
    {
        $this->cluster = $cluster;
        $this->feeds = array_filter(Feed::all($hosts), fn (Feed $feed): bool => $feed->state() !== 'silent');
        $this->quietBackends = array_diff($earlierView['jobmond_backends'] ?? [], array_keys($this->feeds));
        $this->earlier = array_column($earlierView['items'] ?? [], 'graph');
        foreach ($this->feeds as $feed) {
            $this->reports += array_filter(
                Report::ofBackend($feed->backend, $feed->title, $feed->kind, array_keys($hosts[$feed->host])),
                fn (Report $report): bool => $report->suits($feed) || in_array($report->name, $this->earlier, true)
            );
        }
        foreach (Schema::nodeBackends() as $backend) {
            if (array_column($hosts, "jobmond_{$backend}_cores_busy")) {
                $this->reports += Report::ofBackend($backend, Schema::get('backends')[$backend]['title'], 'node');
            }
        }
    }

    public function isEmpty(): bool
    {
        return !$this->reports && !$this->earlier;
    }

    public function onClusterPage(): array
    {
        return array_keys(array_filter($this->reports, fn (Report $report) => $report->template['on_cluster_page']));
    }

    public function view(string $name): array
    {
        $names = array_keys($this->reports);
        $backends = [...array_keys($this->feeds), ...$this->quietBackends];
        sort($backends, SORT_STRING);
        return [
            'view_name' => $name,
            'view_type' => 'standard',
            'default_size' => 'medium',
            'jobmond_made_as' => Report::mark($name),
            'jobmond_backends' => $backends,
            'items' => array_map(
                fn (string $report): array => ['graph' => $report, 'cluster' => $this->cluster],
                [...$names, ...array_diff($this->earlier, $names)]
            ),
        ];
    }
}
