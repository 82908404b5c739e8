<?php

declare(strict_types=1);

namespace Jobmond;

/** Our marked lines in the frontend's conf.php. */
final class ConfLines
{
    private const NEW_FILE = "<?php // Made by jobmond-web; add your own settings above its lines.\n";
    private const LINES = <<<'PHP'

        // jobmond-web begin: `jobmond-web disable` removes these lines.
        $conf['jobmond_site_template'] = $conf['template_name'];
        $conf['template_name'] = 'jobmond';
        if (preg_grep('/^jobmond_\w+_report$|^\(\?<=\^jobmond_/', array_filter(
            [$_GET['g'] ?? 0, $_GET['mreg'][0] ?? 0], 'is_string'))) {
          $conf['graphreport_stat_items'] = ['now', 'avg', 'max']; // leaves room for whole words
          $conf['graph_colors'] = ['0072B2', 'E69F00', '56B4E9', '009E73', 'F0E442', 'D55E00', 'CC79A7', '777777'];
        }
        // jobmond-web end

        PHP;
    // With their own PHP tags, or without.
    private const PATTERN = '#(<\?php(?=\n// jobmond-web begin.*?end\n\?>))?'
        . '\n// jobmond-web begin.*?// jobmond-web end\n(?(1)\?>)#s';

    public static function add(string $root): void
    {
        self::remove($root);
        $files = self::files($root);
        // Ours have to follow the site's own choice of a template.
        $chosenInMain = is_file($files[0]) && strpos(file_get_contents($files[0]), 'template_name') !== false;
        $file = $chosenInMain ? $files[0] : end($files);
        $text = is_file($file) ? file_get_contents($file) : self::NEW_FILE;
        file_put_contents($file, $text . (self::endsInCode($text) ? self::LINES : '<?php' . self::LINES . '?>'));
    }

    public static function remove(string $root): void
    {
        foreach (array_filter(self::files($root), 'is_file') as $file) {
            $text = preg_replace(self::PATTERN, '', file_get_contents($file), -1, $found);
            if ($found) {
                $text === self::NEW_FILE && !is_link($file) ? unlink($file) : file_put_contents($file, $text);
            }
        }
    }

    /** conf.php, and after it the file in /etc that Debian's conf.php, a packaged file, includes. */
    private static function files(string $root): array
    {
        $main = "$root/conf.php";
        $text = is_file($main) ? file_get_contents($main) : '';
        return preg_match('#^\s*include_once "(/[^"]+/conf\.php)";#m', $text, $found) ? [$main, $found[1]] : [$main];
    }

    /** After a closing tag, PHP would print our lines into every page. */
    private static function endsInCode(string $text): bool
    {
        $tokens = token_get_all($text);
        return $tokens && !in_array(end($tokens)[0], [T_CLOSE_TAG, T_INLINE_HTML], true);
    }
}
