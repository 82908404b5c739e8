<?php

declare(strict_types=1);

namespace Jobmond;

/** Everything that `jobmond-web enable` adds to a frontend, and the undoing of each. */
final class Setup
{
    private const NEW_CONF = "<?php // Made by jobmond-web; add your own settings above its lines.\n";
    private const CONF_LINES = <<<'PHP'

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
    private const LINK = <<<'HTML'
        {* Made by jobmond-web. *}
        <p><a id="jobmond-jobs" class="ui-button ui-widget ui-corner-all"
          href="jobmond/?c={$cluster|escape:'url'}"><b>Batch jobs</b></a></p>

        HTML;

    private Frontend $frontend;
    private string $page;
    private string $template;

    public function __construct(Frontend $frontend)
    {
        $this->frontend = $frontend;
        $this->page = "$frontend->root/jobmond";
        $this->template = "$frontend->root/templates/jobmond";
    }

    /** @param Dashboard[] $dashboards */
    public function enable(array $dashboards): void
    {
        if (file_exists($this->page) && !is_link($this->page)) {
            throw new Problem("$this->page is not ours; move it away");
        }
        if (file_exists($this->template) && !$this->templateIsOurs()) {
            throw new Problem("$this->template is not ours; move it away");
        }
        foreach ($dashboards as $dashboard) {
            self::clusterSettings($this->frontend->clusterFile($dashboard->cluster)); // refuse before any change
        }
        $this->disable();
        symlink(dirname(__DIR__) . '/page', $this->page);
        foreach (array_merge(Report::bundled(), ...array_column($dashboards, 'reports')) as $report) {
            $file = "{$this->frontend->conf['graphdir']}/$report->name";
            if (!file_exists("$file.json")) { // or else the site has written a report of that name itself
                self::writeJson("$file.json", $report->definition());
                file_exists("$file.php") || file_put_contents("$file.php", $report->code());
            }
        }
        foreach ($dashboards as $dashboard) {
            $cluster = $dashboard->cluster;
            $settings = self::clusterSettings($this->frontend->clusterFile($cluster));
            $settings['included_reports'] = [
                ...$settings['included_reports'],
                ...array_diff($dashboard->onClusterPage(), $settings['included_reports']),
            ];
            self::writeJson($this->frontend->clusterFile($cluster), $settings);
            self::writeJson($this->frontend->viewFile($cluster), $dashboard->view($this->frontend->viewName($cluster)));
        }
        $this->addTemplate();
        $this->addConfLines();
    }

    public function disable(): void
    {
        $conf = $this->frontend->conf;
        $this->removeConfLines();
        if ($this->templateIsOurs()) {
            array_map('unlink', glob("$this->template/*"));
            rmdir($this->template);
        }
        $files = array_filter(glob("$conf[graphdir]/jobmond_*_report.json"), [Report::class, 'isOurs']);
        $ours = [...array_keys(Report::bundled()), ...array_map(fn (string $one) => basename($one, '.json'), $files)];
        foreach (glob("$conf[conf_dir]/cluster_*.json") as $file) {
            $settings = json_decode(file_get_contents($file), true);
            $included = (array) ($settings['included_reports'] ?? []);
            if (array_intersect($included, $ours)) {
                $settings['included_reports'] = array_values(array_diff($included, $ours));
                $settings === ['included_reports' => []] ? unlink($file) : self::writeJson($file, $settings);
            }
        }
        foreach ($ours as $report) {
            $code = "$conf[graphdir]/$report.php";
            if (is_file($code) && strpos(file_get_contents($code), Report::FIRST_LINE) === 0) {
                unlink($code);
            }
        }
        array_map('unlink', [...$files, ...glob("$conf[views_dir]/view_jobmond-*.json")]);
        if (is_link($this->page)) {
            unlink($this->page);
        }
    }

    /** A site has one template. Ours is links to that one's files, and adds to its cluster_extra.tpl. */
    private function addTemplate(): void
    {
        $site = $this->frontend->conf['jobmond_site_template'] ?? $this->frontend->conf['template_name'];
        $extra = is_file("templates/$site/cluster_extra.tpl") ? $site : 'default';
        mkdir($this->template);
        file_put_contents(
            "$this->template/cluster_extra.tpl",
            self::LINK . "{include(file=\"./templates/$extra/cluster_extra.tpl\")}\n"
        );
        foreach (array_diff(array_map('basename', glob("templates/$site/*")), ['cluster_extra.tpl']) as $name) {
            symlink("../$site/$name", "$this->template/$name");
        }
    }

    private function templateIsOurs(): bool
    {
        $file = "$this->template/cluster_extra.tpl";
        return is_file($file) && strpos(file_get_contents($file), strtok(self::LINK, "\n")) === 0;
    }

    /** conf.php, and after it the file in /etc that Debian's conf.php, a packaged file, includes. */
    private function confFiles(): array
    {
        $main = "{$this->frontend->root}/conf.php";
        $text = is_file($main) ? file_get_contents($main) : '';
        return preg_match('#^\s*include_once "(/[^"]+/conf\.php)";#m', $text, $found) ? [$main, $found[1]] : [$main];
    }

    private function addConfLines(): void
    {
        $files = $this->confFiles();
        // Ours have to follow the site's own choice of a template.
        $chosenInMain = is_file($files[0]) && strpos(file_get_contents($files[0]), 'template_name') !== false;
        $file = $chosenInMain ? $files[0] : end($files);
        $text = is_file($file) ? file_get_contents($file) : '';
        [$code, $closing] = preg_split('/(?=\?>\s*\z)/', trim($text) === '' ? self::NEW_CONF : $text) + ['', ''];
        file_put_contents($file, $code . self::CONF_LINES . $closing);
    }

    private function removeConfLines(): void
    {
        foreach (array_filter($this->confFiles(), 'is_file') as $file) {
            $lines = '#\n// jobmond-web begin.*?// jobmond-web end\n#s';
            $text = preg_replace($lines, '', file_get_contents($file), -1, $found);
            if ($found) {
                $text === self::NEW_CONF && !is_link($file) ? unlink($file) : file_put_contents($file, $text);
            }
        }
    }

    private static function clusterSettings(string $file): array
    {
        $settings = is_file($file) ? json_decode(file_get_contents($file), true) : [];
        if (!is_array($settings) || !is_array($settings['included_reports'] ??= [])) {
            throw new Problem("$file is not JSON with a list of included_reports; repair or remove it");
        }
        $settings['included_reports'] = array_values($settings['included_reports']);
        return $settings;
    }

    /** The web server may own the folder and edit the file: so keep its owner, and follow no link. */
    private static function writeJson(string $file, array $content): void
    {
        $like = is_file($file) ? $file : dirname($file);
        $fresh = tempnam(dirname($file), 'jobmond');
        file_put_contents($fresh, json_encode($content, JSON_PRETTY_PRINT | JSON_UNESCAPED_SLASHES) . "\n");
        chmod($fresh, fileperms($like) & 0666);
        if (fileowner($fresh) === 0) {
            lchown($fresh, fileowner($like));
            lchgrp($fresh, filegroup($like));
        }
        rename($fresh, $file);
    }
}
