<?php

declare(strict_types=1);

namespace Jobmond;

/**
 * Edits a list or an object in valid JSON, and leaves every other byte as it is.
 *
 * `$open` is the offset of its first bracket. To remove what was appended gives the same text again.
 */
final class JsonText
{
    private const TOKEN = '/"(?:[^"\\\\]++|\\\\.)*+"|[][{},:]|[^][{},:"\s]++/';

    /** @return array<array{start: int, value: int, end: int, name: mixed}> a name is a key, or an item of text */
    public static function items(string $text, int $open): array
    {
        preg_match_all(self::TOKEN, $text, $tokens, PREG_OFFSET_CAPTURE, $open + 1);
        [$items, $depth, $before] = [[], 0, ','];
        foreach ($tokens[0] as [$token, $offset]) {
            $isDirect = $depth === 0;
            $depth += in_array($token, ['[', '{'], true) - in_array($token, [']', '}'], true);
            if ($depth < 0) {
                break;
            }
            if ($isDirect && $before === ',') {
                $items[] = ['start' => $offset, 'value' => $offset, 'name' => json_decode($token)];
            } elseif ($isDirect && $before === ':') {
                $items[count($items) - 1]['value'] = $offset;
            }
            if ($token !== ',') {
                $items[count($items) - 1]['end'] = $offset + strlen($token);
            }
            $before = $token;
        }
        return $items;
    }

    /** The last item of that name, which is the one that counts; null if there is none. */
    public static function place(array $items, string $name): ?int
    {
        return array_slice(array_keys(array_column($items, 'name'), $name, true), -1)[0] ?? null;
    }

    /** It is indented like the item before it. */
    public static function append(string $text, int $open, string $item): string
    {
        $items = self::items($text, $open);
        if (!$items) {
            return substr_replace($text, $item, $open + 1, 0);
        }
        ['start' => $start, 'end' => $end] = end($items);
        $blank = strlen(rtrim(substr($text, 0, $start)));
        return substr_replace($text, ',' . (substr($text, $blank, $start - $blank) ?: ' ') . $item, $end, 0);
    }

    public static function remove(string $text, int $open, string $name): string
    {
        $items = self::items($text, $open);
        $place = self::place($items, $name);
        if ($place === null) {
            return $text;
        }
        ['start' => $start, 'end' => $end] = $items[$place];
        // One comma goes with it.
        $place > 0 ? $start = $items[$place - 1]['end'] : $end = $items[1]['start'] ?? $end;
        return substr_replace($text, '', $start, $end - $start);
    }
}
