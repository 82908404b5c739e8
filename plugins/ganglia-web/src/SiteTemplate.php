<?php

declare(strict_types=1);

namespace Jobmond;

/** A site has one template. Ours passes each file on to that one's, and adds a button to cluster_extra.tpl. */
final class SiteTemplate
{
    private const MARK = '{* Made by jobmond-web. *}';
    private const BUTTON = <<<'HTML'

        <p><a id="jobmond-jobs" class="ui-button ui-widget ui-corner-all"
          href="jobmond/?c={$cluster|escape:'url'}"><b>Batch jobs</b></a></p>

        HTML;

    public string $folder;
    private array $conf;

    public function __construct(Frontend $frontend)
    {
        $this->folder = "$frontend->root/templates/jobmond";
        $this->conf = $frontend->conf;
    }

    public function isOurs(): bool
    {
        return self::isMarked("$this->folder/cluster_extra.tpl");
    }

    public function add(): void
    {
        $this->remove();
        is_dir($this->folder) || mkdir($this->folder);
        // The site may have chosen its template above our lines in conf.php, or below them.
        $choices = [$this->conf['template_name'], $this->conf['jobmond_site_template'] ?? 'default', 'default'];
        $site = current(array_diff($choices, ['jobmond']));
        // For what our folder lacks, the frontend goes to the default one by itself.
        $names = $site !== 'default' && is_dir("$this->folder/../$site") ? scandir("$this->folder/../$site") : [];
        $this->passOn('cluster_extra.tpl', in_array('cluster_extra.tpl', $names) ? $site : 'default', self::BUTTON);
        foreach (array_diff($names, scandir($this->folder)) as $name) {
            fnmatch('*.tpl', $name) ? $this->passOn($name, $site) : symlink("../$site/$name", "$this->folder/$name");
        }
    }

    /** What the site has put into the folder stays. */
    public function remove(): void
    {
        if (!$this->isOurs()) {
            return;
        }
        foreach (scandir($this->folder) as $name) {
            $file = "$this->folder/$name";
            $ourLink = '#^\.\./[^/]+/' . preg_quote($name, '#') . '\z#';
            if (is_link($file) ? preg_match($ourLink, readlink($file)) : self::isMarked($file)) {
                unlink($file);
            }
        }
        if (scandir($this->folder) === ['.', '..']) {
            rmdir($this->folder);
        }
        array_map('unlink', glob("{$this->conf['dwoo_compiled_dir']}/templates/jobmond/*.tpl.d*.php"));
    }

    /** Not with a link: the web server's PHP remembers where one led, and would compile the old template. */
    private function passOn(string $name, string $template, string $before = ''): void
    {
        $include = "{include(file=\"./templates/$template/$name\")}";
        file_put_contents("$this->folder/$name", self::MARK . $before . $include);
    }

    private static function isMarked(string $file): bool
    {
        return is_file($file) && strpos(file_get_contents($file), self::MARK) === 0;
    }
}
