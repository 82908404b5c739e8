<?php
// One cluster's jobs, nodes and figures as JSON; without `c`, the clusters to choose from.

declare(strict_types=1);

namespace Jobmond;

require __DIR__ . '/../src/load.php';

function json($value): string
{
    return json_encode($value, JSON_INVALID_UTF8_SUBSTITUTE | JSON_UNESCAPED_SLASHES | JSON_THROW_ON_ERROR);
}

function send_cluster(Frontend $frontend, string $cluster): void
{
    if (!$frontend->mayView($cluster)) {
        throw new Problem("You may not view this cluster; log in on Ganglia's main page", 403);
    }
    $hosts = $frontend->gmetad()->hosts($cluster);
    $feeds = array_values(Feed::all($hosts, $frontend->expectedBackends($cluster)));
    $comma = '';
    echo '{"jobs":[';
    foreach ($feeds as $feed) {
        foreach ($feed->jobs() as $job) {
            echo $comma, json($job);
            $comma = ',';
        }
    }
    $names = array_map('strval', array_keys($hosts));
    echo '],', substr(json([
        'nodes' => array_merge(...array_map(fn (Feed $feed): array => $feed->nodes(), $feeds)),
        'backends' => array_map(fn (Feed $feed): array => $feed->summary(), $feeds),
        'hosts' => $frontend->conf['case_sensitive_hostnames'] ? $names : array_map('strtolower', $names),
        'view' => is_file($frontend->viewFile($cluster)) ? $frontend->viewName($cluster) : null,
    ]), 1);
}

header('Content-Type: application/json');
header('Cache-Control: no-store');
header('X-Content-Type-Options: nosniff');
try {
    // Not __DIR__: this folder is a link inside the frontend's.
    $frontend = Frontend::forRequest(dirname($_SERVER['SCRIPT_FILENAME'], 2));
    $cluster = $_GET['c'] ?? '';
    if (is_string($cluster) && $cluster !== '') {
        send_cluster($frontend, $cluster);
    } else {
        $names = array_filter($frontend->gmetad()->clusterNames(), [$frontend, 'mayView']);
        echo json(['clusters' => array_values($names)]);
    }
} catch (Problem $problem) {
    http_response_code($problem->getCode());
    echo json(['error' => $problem->getMessage()]);
}
