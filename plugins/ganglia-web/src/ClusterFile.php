<?php

declare(strict_types=1);

namespace Jobmond;

/** The graphs of a cluster's page. The file may be the site's, so only our own words go in and out of it. */
final class ClusterFile
{
    private const LIST = 'included_reports';
    /** Beside a list that we added. Its value is the file's first bracket: the frontend saves no settings as `[]`. */
    private const MARK = 'jobmond_added_the_list_to';

    public static function refuseIfBroken(string $file): void
    {
        $text = is_file($file) ? file_get_contents($file) : '{}';
        $settings = json_decode($text, true);
        $isObject = is_array($settings) && (!$settings || $text[self::top($text)] === '{');
        if (!$isObject || !is_array($settings[self::LIST] ?? [])) {
            throw new Problem("$file is not JSON with a list of included_reports; repair or remove it");
        }
    }

    public static function add(string $file, array $reports): void
    {
        $text = is_file($file) ? file_get_contents($file) : '';
        $missing = array_filter($reports, fn (string $report): bool => !in_array($report, self::listed($text), true));
        if (!$missing) {
            return;
        }
        if ($text === '') {
            JsonFile::write($file, [self::LIST => array_values($missing)]);
            return;
        }
        $text = self::listIn($text) === null ? self::withList($text) : $text;
        foreach ($missing as $report) {
            $text = JsonText::append($text, self::listIn($text), json_encode($report));
        }
        JsonFile::writeText($file, $text);
    }

    /** A file that holds nothing else, and is laid out as `add` makes one, goes too if it `$mayGo`. */
    public static function remove(string $file, array $reports, bool $mayGo): void
    {
        $text = is_file($file) ? file_get_contents($file) : '';
        $ours = array_filter(self::listed($text), fn ($report): bool => in_array($report, $reports, true));
        if (!$ours || self::listIn($text) === null) {
            return;
        }
        if ($mayGo && $text === JsonFile::text([self::LIST => $ours])) {
            unlink($file);
            return;
        }
        foreach (array_reverse($ours) as $report) {
            $text = JsonText::remove($text, self::listIn($text), $report);
        }
        JsonFile::writeText($file, self::withoutOurList($text));
    }

    private static function withList(string $text): string
    {
        [$top, $listed] = [self::top($text), json_encode(self::listed($text))];
        $mark = json_encode($text[$top]);
        $text = $text[$top] === '[' ? strtr($text, '[]', '{}') : $text;
        $text = JsonText::append($text, $top, '"' . self::LIST . "\": $listed");
        return JsonText::append($text, $top, '"' . self::MARK . "\": $mark");
    }

    /** The list stays if the site has added to it. */
    private static function withoutOurList(string $text): string
    {
        [$top, $bracket] = [self::top($text), json_decode($text, true)[self::MARK] ?? null];
        $text = JsonText::remove($text, $top, self::MARK);
        $bare = JsonText::remove($text, $top, self::LIST);
        if (!$bracket || self::listed($bare) !== self::listed($text)) {
            return $text;
        }
        return $bracket === '[' && !json_decode($bare, true) ? strtr($bare, '{}', '[]') : $bare;
    }

    private static function listed(string $text): array
    {
        return array_values((array) (json_decode($text, true)[self::LIST] ?? []));
    }

    /** The offset of the list's bracket; null if there is no list. */
    private static function listIn(string $text): ?int
    {
        $settings = JsonText::items($text, self::top($text));
        $place = JsonText::place($settings, self::LIST);
        return $place !== null && $text[$settings[$place]['value']] === '[' ? $settings[$place]['value'] : null;
    }

    private static function top(string $text): int
    {
        return strspn($text, " \t\r\n");
    }
}
