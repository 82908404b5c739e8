<?php

declare(strict_types=1);

namespace Jobmond;

/** One cluster's history, through jobmond's socket or the site's command for `jobmond web-query`. */
final class History
{
    public const BUSY = 429;
    public const SOCKET = 'unix:///run/jobmond-history.socket';
    public const SETTING = 'jobmond_history';
    private const MAX_BYTES = 8 << 20;
    private const SIGKILL = 9;

    /** @var string|string[] a socket's address, or a command */
    private $way;

    public static function exists(Frontend $frontend, string $cluster): bool
    {
        return self::wayTo($frontend, $cluster) !== null;
    }

    public static function hasSocket(): bool
    {
        return @file_exists(substr(self::SOCKET, strlen('unix://')));
    }

    /** The socket does not say whose it is, and a wrong guess would show it under another cluster's access rules. */
    private static function wayTo(Frontend $frontend, string $cluster)
    {
        if (isset($frontend->conf[self::SETTING])) {
            return $frontend->conf[self::SETTING][$cluster] ?? null;
        }
        return self::hasSocket() && $frontend->enabledClusters() === [$cluster] ? self::SOCKET : null;
    }

    public function __construct(Frontend $frontend, string $cluster)
    {
        $way = self::wayTo($frontend, $cluster);
        if ($way === null) {
            throw new Problem('This web host has no history of this cluster', 404);
        }
        $isSocket = is_string($way) && strpos($way, 'unix:///') === 0;
        // PHP would give one string to a shell.
        if (!$isSocket && (!is_array($way) || !$way || array_filter($way, 'is_string') !== $way)) {
            $allowed = 'a list of words, or like ' . self::SOCKET;
            throw new Problem("In conf.php, a cluster's " . self::SETTING . " has to be $allowed", 500);
        }
        $this->way = $isSocket ? $way : array_values($way);
    }

    /** @param array<string, string> $question small enough for a pipe's buffer */
    public function ask(array $question, int $seconds = 15): array
    {
        $text = Request::json($question);
        $answer = is_string($this->way) ? $this->askSocket($text, $seconds) : $this->askCommand($text, $seconds);
        if (isset($answer['error'])) {
            $status = empty($answer['is_refusal']) ? 503 : 400;
            throw new Problem(ucfirst($answer['error']), empty($answer['is_busy']) ? $status : self::BUSY);
        }
        return $answer;
    }

    private function askSocket(string $question, int $seconds): array
    {
        $socket = @stream_socket_client($this->way, $code, $cause, $seconds);
        if (!$socket) {
            throw new Problem("The history's socket cannot be reached ($cause); is jobmond-history.socket started?", 502);
        }
        @fwrite($socket, $question); // it may refuse before it has read
        @stream_socket_shutdown($socket, STREAM_SHUT_WR);
        $answer = json_decode(self::read([$socket], $seconds)[0], true);
        if (!is_array($answer)) {
            throw new Problem("The history's service gave no answer; look at journalctl -u jobmond-history", 502);
        }
        return $answer;
    }

    private function askCommand(string $question, int $seconds): array
    {
        $streams = [['pipe', 'r'], ['pipe', 'w'], ['pipe', 'w']];
        $process = @proc_open($this->way, $streams, $pipes, '/');
        if (!$process) {
            throw new Problem("The history's command cannot be started: " . error_get_last()['message'], 502);
        }
        try {
            @fwrite($pipes[0], $question);
            fclose($pipes[0]);
            [1 => $output, 2 => $complaints] = self::read([1 => $pipes[1], 2 => $pipes[2]], $seconds);
        } catch (Problem $problem) {
            proc_terminate($process, self::SIGKILL);
            throw $problem;
        }
        $answer = json_decode($output, true);
        if (!is_array($answer)) {
            $cause = substr(trim($complaints), -1000) ?: "is {$this->way[0]} there?";
            error_log("jobmond: the history's command gave no answer: $cause");
            throw new Problem("The history's command gave no answer; look at the web server's error log", 502);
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
