<?php

declare(strict_types=1);

namespace Jobmond;

/** jobmond's backends, states, keys and graphs, as make_schema.py has written them down. */
final class Schema
{
    private static array $parts;

    public static function get(string $part): array
    {
        self::$parts ??= json_decode(file_get_contents(dirname(__DIR__) . '/page/schema.json'), true);
        return self::$parts[$part];
    }

    /** @return string[] the bundled backends that run on every compute node */
    public static function nodeBackends(): array
    {
        return array_keys(array_filter(self::get('backends'), fn (array $backend) => $backend['kind'] === 'node'));
    }
}
