<?php

declare(strict_types=1);

namespace Jobmond;

final class Metric
{
    public string $value;
    /** Seconds since gmond received it. */
    public int $age;
    public bool $expired;
    /** @var array<string, string> GROUP, DESC and TITLE, which are kept only for a number */
    public array $extras = [];

    public function __construct(string $value, int $age, bool $expired)
    {
        $this->value = $value;
        $this->age = $age;
        $this->expired = $expired;
    }
}
