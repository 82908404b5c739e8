<?php
// One cluster's past: a search or a job as JSON, or a report as a page or as CSV.

declare(strict_types=1);

namespace Jobmond;

require __DIR__ . '/../src/load.php';

const PARAMETERS = [
    'ask', 'job', 'run', 'q', 'user', 'account', 'queue', 'state', 'backend', 'node', 'page',
    'since', 'until', 'month', 'by',
];
const MAX_CHARACTERS = 200;

function question(): array
{
    $question = array_combine(PARAMETERS, array_map([Request::class, 'parameter'], PARAMETERS));
    if (preg_grep('/\A\P{Cc}{0,' . MAX_CHARACTERS . '}\z/u', $question) !== $question) {
        throw new Problem('A value may have at most ' . MAX_CHARACTERS . ' characters, all printable', 400);
    }
    return $question;
}

/** It is shown in a frame, so that is where an error has to be readable too. */
function send_report(History $history): void
{
    header("Content-Security-Policy: sandbox; default-src 'none'; style-src 'unsafe-inline'");
    try {
        $page = $history->ask(question())['text'];
    } catch (Problem $problem) {
        http_response_code($problem->getCode());
        $page = '<!DOCTYPE html><p style="font: 15px sans-serif">' . htmlspecialchars($problem->getMessage()) . '.</p>';
    }
    header('Content-Type: text/html; charset=utf-8');
    echo $page;
}

Request::serve(function (Frontend $frontend): void {
    $history = new History($frontend, Request::cluster($frontend));
    if (Request::parameter('ask') === 'report') {
        send_report($history);
    } elseif (Request::parameter('ask') === 'csv') {
        $table = $history->ask(question())['text'];
        header('Content-Type: text/csv; charset=utf-8');
        header('Content-Disposition: attachment; filename="jobmond-report.csv"');
        echo $table;
    } else {
        echo Request::json($history->ask(question()));
    }
});
