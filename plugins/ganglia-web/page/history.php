<?php
// One cluster's past: a search, a job or advice as JSON, or a report as a page or as CSV.

declare(strict_types=1);

namespace Jobmond;

require __DIR__ . '/../src/load.php';

const PARAMETERS = [
    'ask', 'job', 'run', 'q', 'user', 'account', 'queue', 'state', 'backend', 'node', 'page',
    'since', 'until', 'month', 'by', 'reason', 'reason_class', 'can_never_start', 'fold', 'verdict',
    'short_of', 'limit_name', 'limit_value', 'limit_used',
    'year', 'one_page', 'blamed',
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

/** The browser shows these itself, in a frame or a tab, so an error has to be a page too. */
function send_report(History $history, bool $asCsv): void
{
    header('Content-Type: text/html; charset=utf-8');
    try {
        $answer = $history->ask(question());
    } catch (Problem $problem) {
        http_response_code($problem->getCode());
        echo '<!DOCTYPE html><p style="font: 15px sans-serif">', htmlspecialchars($problem->getMessage()), '.';
        echo $problem->getCode() >= History::BUSY ? ' <a href="">Try again</a>' : '', '</p>';
        return;
    }
    if ($asCsv) {
        header('Content-Type: text/csv; charset=utf-8');
        // The command may be of an earlier release, which names no file.
        $name = preg_replace('/[^\w.-]/', '', $answer['name'] ?? 'jobmond-report.csv');
        header("Content-Disposition: attachment; filename=\"$name\"");
    }
    echo $answer['text'];
}

Request::serve(function (Frontend $frontend): void {
    $history = new History($frontend, Request::cluster($frontend));
    if (Request::parameter('ask') === 'report') {
        header("Content-Security-Policy: sandbox; default-src 'none'; style-src 'unsafe-inline'");
        send_report($history, false);
    } elseif (Request::parameter('ask') === 'csv') {
        send_report($history, true); // a sandbox would forbid the download
    } else {
        echo Request::json($history->ask(question()));
    }
});
