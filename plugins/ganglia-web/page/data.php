<?php
// One cluster's jobs, nodes and figures as JSON; without `c`, the clusters to choose from.

declare(strict_types=1);

namespace Jobmond;

require __DIR__ . '/../src/load.php';

function send_cluster(Frontend $frontend, string $cluster): void
{
    $ofHistory = ['has_history' => History::exists($frontend, $cluster)];
    try {
        $reading = $frontend->reading($cluster);
    } catch (Problem $problem) {
        http_response_code($problem->getCode());
        $more = $ofHistory['has_history'] ? '. History and Reports work all the same' : '';
        echo Request::json(['error' => $problem->getMessage() . $more] + $ofHistory);
        return;
    }
    $hosts = $reading->hosts;
    $feeds = array_values(Feed::all($hosts, [...$frontend->expectedBackends($cluster), ...$reading->parts]));
    $comma = '';
    echo '{"jobs":[';
    foreach ($feeds as $feed) {
        foreach ($feed->jobs() as $job) {
            echo $comma, Request::json($job);
            $comma = ',';
        }
    }
    $summary = fn (Feed $feed): array => $feed->summary()
        + ['is_whole' => !in_array($feed->backend, $reading->parts, true)]
        + ($feed->state() === 'ok' ? [] : ['last_stored' => $frontend->lastStored($cluster, $feed->backend)]);
    $names = array_map('strval', array_keys($hosts));
    echo '],', substr(Request::json([
        'nodes' => array_merge(...array_map(fn (Feed $feed): array => $feed->nodes(), $feeds)),
        'backends' => array_map($summary, $feeds),
        'awaits_gmetad' => $reading->parts && !$reading->isConfirmed,
        'hosts' => $frontend->conf['case_sensitive_hostnames'] ? $names : array_map('strtolower', $names),
        'view' => is_file($frontend->viewFile($cluster)) ? $frontend->viewName($cluster) : null,
    ] + $ofHistory), 1);
}

Request::serve(function (Frontend $frontend): void {
    if (Request::parameter('c') !== '') {
        send_cluster($frontend, Request::cluster($frontend));
    } else {
        $names = array_filter($frontend->gmetad()->clusterNames(), [$frontend, 'mayView']);
        echo Request::json(['clusters' => array_values($names)]);
    }
});
