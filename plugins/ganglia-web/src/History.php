<?php

declare(strict_types=1);

namespace Jobmond;

/** One cluster's history, through the site's command for `jobmond web-query`. */
final class History
{
    public const BUSY = 429;
    private const SETTING = 'jobmond_history';
    private const MAX_BYTES = 8 << 20;
    private const SIGKILL = 9;

    /** @var string[] */
    private array $command;

    public static function exists(Frontend $frontend, string $cluster): bool
    {
        return isset($frontend->conf[self::SETTING][$cluster]);
    }

    public function __construct(Frontend $frontend, string $cluster)
    {
        if (!self::exists($frontend, $cluster)) {
            throw new Problem('This web host has no history of this cluster', 404);
        }
        $command = $frontend->conf[self::SETTING][$cluster];
        // PHP would give one string to a shell.
        if (!is_array($command) || !$command || array_filter($command, 'is_string') !== $command) {
            throw new Problem("In conf.php, a cluster's " . self::SETTING . ' has to be a list of words', 500);
        }
        $this->command = array_values($command);
    }

    /** @param array<string, string> $question small enough for a pipe's buffer */
    public function ask(array $question, int $seconds = 15): array
    {
        $streams = [['pipe', 'r'], ['pipe', 'w'], ['pipe', 'w']];
        $process = @proc_open($this->command, $streams, $pipes, '/');
        if (!$process) {
            throw new Problem("The history's command cannot be started: " . error_get_last()['message'], 502);
        }
        try {
            @fwrite($pipes[0], Request::json($question));
            fclose($pipes[0]);
            [1 => $output, 2 => $complaints] = self::read([1 => $pipes[1], 2 => $pipes[2]], $seconds);
        } catch (Problem $problem) {
            proc_terminate($process, self::SIGKILL);
            throw $problem;
        }
        $answer = json_decode($output, true);
        if (!is_array($answer)) {
            $cause = substr(trim($complaints), -1000) ?: "is {$this->command[0]} there?";
            error_log("jobmond: the history's command gave no answer: $cause");
            throw new Problem("The history's command gave no answer; look at the web server's error log", 502);
        }
        if (isset($answer['error'])) {
            $status = empty($answer['is_refusal']) ? 503 : 400;
            throw new Problem(ucfirst($answer['error']), empty($answer['is_busy']) ? $status : self::BUSY);
        }
        return $answer;
    }

    /** @return array<int, string> all that each pipe brings */
    private static function read(array $pipes, int $seconds): array
    {
        $texts = array_fill_keys(array_keys($pipes), '');
        $deadline = microtime(true) + $seconds;
        while ($pipes) {
            if (microtime(true) > $deadline) {
                throw new Problem("The history took over $seconds s; shorten the period", 504);
            }
            [$ready, $none] = [$pipes, null];
            stream_select($ready, $none, $none, 0, 200000);
            foreach ($ready as $number => $pipe) {
                $texts[$number] .= fread($pipe, 8192);
                if (strlen($texts[$number]) > self::MAX_BYTES) {
                    throw new Problem("The history's answer is over " . (self::MAX_BYTES >> 20) . ' MiB', 507);
                }
                if (feof($pipe)) {
                    unset($pipes[$number]);
                }
            }
        }
        return $texts;
    }
}
