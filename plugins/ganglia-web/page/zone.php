<?php
// The time zone in which the frontend draws this reader's graphs, so that the page can use the same.

declare(strict_types=1);

namespace Jobmond;

/** The frontend's header has a menu of zones, and keeps the choice in its session. */
function chosen_zone(): ?string
{
    $hasSession = isset($_COOKIE[session_name()]) && @session_start(['read_and_close' => true]);
    return $hasSession && is_string($_SESSION['tz'] ?? null) ? $_SESSION['tz'] : null;
}

/** That of rrdtool, which knows nothing of PHP's setting. That setting is only the last resort. */
function hosts_zone(): string
{
    $given = getenv('TZ', true) ?: @readlink('/etc/localtime') ?: @file_get_contents('/etc/timezone');
    return preg_replace('#^:?(.*zoneinfo/)?(posix/)?#', '', trim($given ?: date_default_timezone_get()));
}

$zone = chosen_zone() ?: hosts_zone();
header('Content-Type: application/json');
header('Cache-Control: no-store');
header('X-Content-Type-Options: nosniff');
echo json_encode(['zone' => $zone], JSON_INVALID_UTF8_SUBSTITUTE);
