<?php

declare(strict_types=1);

namespace Jobmond;

/**
 * Everything that `jobmond-web enable` adds to a frontend, and the undoing of each.
 *
 * `enable` takes no graph away, since a backend that sends nothing now may only be quiet.
 */
final class Setup
{
    private Frontend $frontend;
    private SiteTemplate $template;
    private string $page;
    private string $graphs;

    public function __construct(Frontend $frontend)
    {
        $this->frontend = $frontend;
        $this->template = new SiteTemplate($frontend);
        $this->page = "$frontend->root/jobmond";
        $this->graphs = $frontend->conf['graphdir'];
    }

    /** The view that an earlier `enable` made for the cluster; empty if there is none. */
    public function earlierView(string $cluster): array
    {
        $file = $this->frontend->viewFile($cluster);
        return $this->viewIsOurs($file) ? JsonFile::read($file) : [];
    }

    /** Whether the site has a view of its own under the name of ours. */
    public function viewIsTaken(string $cluster): bool
    {
        $file = $this->frontend->viewFile($cluster);
        return file_exists($file) && !$this->viewIsOurs($file);
    }

    /** @param Dashboard[] $dashboards */
    public function enable(array $dashboards): void
    {
        $this->refuseObstacles($dashboards);
        is_link($this->page) && unlink($this->page);
        symlink(dirname(__DIR__) . '/page', $this->page);
        foreach (array_merge(Report::bundled(), ...array_column($dashboards, 'reports')) as $report) {
            $this->addReport($report);
        }
        foreach ($dashboards as $dashboard) {
            $cluster = $dashboard->cluster;
            ClusterFile::add($this->frontend->clusterFile($cluster), $dashboard->onClusterPage());
            if (!$this->viewIsTaken($cluster)) {
                $view = $dashboard->view($this->frontend->viewName($cluster));
                JsonFile::write($this->frontend->viewFile($cluster), $view);
            }
        }
        $this->template->add();
        ConfLines::add($this->frontend->root);
    }

    public function disable(): void
    {
        ConfLines::remove($this->frontend->root);
        $this->template->remove();
        $reports = array_filter(glob("$this->graphs/jobmond_*_report.json"), [Report::class, 'isOurs']);
        $this->takeOffClusterPages(array_map(fn (string $file): string => basename($file, '.json'), $reports));
        $code = array_filter(glob("$this->graphs/jobmond_*_report.php"), [Report::class, 'codeIsOurs']);
        $views = array_filter(glob("{$this->frontend->conf['views_dir']}/view_jobmond-*.json"), [$this, 'viewIsOurs']);
        array_map('unlink', [...$reports, ...$code, ...$views]);
        if ($this->pageIsOurs()) {
            unlink($this->page);
        }
    }

    /** Before any change, so that a refusal leaves the frontend as it was. */
    private function refuseObstacles(array $dashboards): void
    {
        $places = [$this->page => $this->pageIsOurs(), $this->template->folder => $this->template->isOurs()];
        foreach ($places as $path => $isOurs) {
            if (!$isOurs && (file_exists($path) || is_link($path))) {
                throw new Problem("$path is not ours; move it away");
            }
        }
        foreach ($dashboards as $dashboard) {
            ClusterFile::refuseIfBroken(JsonFile::target($this->frontend->clusterFile($dashboard->cluster)));
            JsonFile::target($this->frontend->viewFile($dashboard->cluster));
        }
    }

    /** A report that the site has written under the same name stays. */
    private function addReport(Report $report): void
    {
        [$json, $code] = ["$this->graphs/$report->name.json", "$this->graphs/$report->name.php"];
        if (file_exists($json) && !Report::isOurs($json)) {
            return;
        }
        JsonFile::write($json, $report->definition(JsonFile::read($json)['series'] ?? []));
        if (!file_exists($code) || Report::codeIsOurs($code)) {
            file_put_contents($code, $report->code());
        }
    }

    private function takeOffClusterPages(array $reports): void
    {
        $files = glob("{$this->frontend->conf['conf_dir']}/cluster_*.json");
        $linked = array_map('realpath', array_filter($files, 'is_link'));
        foreach ($files as $file) {
            ClusterFile::remove($file, $reports, !in_array(realpath($file), $linked, true));
        }
    }

    /** The link may lead to another copy of this plugin, or to where one was. */
    private function pageIsOurs(): bool
    {
        return is_link($this->page) && basename(readlink($this->page)) === 'page'
            && (!file_exists($this->page) || is_file("$this->page/data.php"));
    }

    /** A copy under another name is the site's. */
    private function viewIsOurs(string $file): bool
    {
        $view = JsonFile::read($file);
        $cluster = $view['items'][0]['cluster'] ?? null;
        if (!isset($view['jobmond_backends']) || !is_string($cluster)) {
            return false;
        }
        $mark = Report::mark($this->frontend->viewName($cluster));
        return $file === $this->frontend->viewFile($cluster)
            && ($view['jobmond_made_as'] ?? $mark) === $mark; // an earlier release left no mark
    }
}
