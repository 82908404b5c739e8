<?php

declare(strict_types=1);

namespace Jobmond;

/** What the page's two scripts share: the frontend's rules, the URL, and errors as JSON. */
final class Request
{
    /** @param callable(Frontend): void $answer */
    public static function serve(callable $answer): void
    {
        header('Content-Type: application/json');
        header('Cache-Control: no-store');
        header('X-Content-Type-Options: nosniff');
        try {
            // Not __DIR__: the page's folder is a link inside the frontend's.
            $answer(Frontend::forRequest(dirname($_SERVER['SCRIPT_FILENAME'], 2)));
        } catch (Problem $problem) {
            http_response_code($problem->getCode());
            echo self::json(['error' => $problem->getMessage()]);
        }
    }

    public static function parameter(string $name): string
    {
        return is_string($_GET[$name] ?? null) ? $_GET[$name] : '';
    }

    /** The cluster that is asked for, if this reader may see it. */
    public static function cluster(Frontend $frontend): string
    {
        if (!$frontend->mayView(self::parameter('c'))) {
            throw new Problem("You may not view this cluster; log in on Ganglia's main page", 403);
        }
        return self::parameter('c');
    }

    public static function json($value): string
    {
        return json_encode($value, JSON_INVALID_UTF8_SUBSTITUTE | JSON_UNESCAPED_SLASHES | JSON_THROW_ON_ERROR);
    }
}
