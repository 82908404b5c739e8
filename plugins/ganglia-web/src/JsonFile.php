<?php

declare(strict_types=1);

namespace Jobmond;

/** The frontend's JSON files. Root writes them, in folders that the web server may own. */
final class JsonFile
{
    /** Empty if the file is missing or broken. */
    public static function read(string $file): array
    {
        $content = is_file($file) ? json_decode(file_get_contents($file), true) : null;
        return is_array($content) ? $content : [];
    }

    public static function text(array $content): string
    {
        return json_encode($content, JSON_PRETTY_PRINT | JSON_UNESCAPED_SLASHES) . "\n";
    }

    public static function write(string $file, array $content): void
    {
        self::writeText($file, self::text($content));
    }

    /** Keeps the file's owner, since the web server may edit it. A link stays, and its target is written. */
    public static function writeText(string $file, string $text): void
    {
        $file = self::target($file);
        $like = is_file($file) ? $file : dirname($file);
        $fresh = tempnam(dirname($file), 'jobmond');
        file_put_contents($fresh, $text);
        chmod($fresh, fileperms($like) & 0666);
        if (fileowner($fresh) === 0) {
            lchown($fresh, fileowner($like));
            lchgrp($fresh, filegroup($like));
        }
        rename($fresh, $file);
    }

    /** Where a link leads. The web server must not get root to write a file that it could not write itself. */
    public static function target(string $file): string
    {
        if (!is_link($file)) {
            return $file;
        }
        $target = realpath($file);
        if (!$target || !in_array(lstat($file)['uid'], [0, fileowner($target)], true)) {
            throw new Problem("$file is a link to nothing, or to another account's file; repair or remove it");
        }
        return $target;
    }
}
