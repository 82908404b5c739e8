<?php
// Data flows one way: Gmetad -> Reading -> Feed -> Record -> page/data.php, and History -> page/history.php.
// Setup is the command's, and Drawing the graphs'.

declare(strict_types=1);

namespace Jobmond;

/** An expected error. Its message is one line, with the remedy; its code is an HTTP status. */
final class Problem extends \RuntimeException
{
}

spl_autoload_register(static function (string $class): void {
    if (preg_match('/^Jobmond\\\\(\w+)$/', $class, $name)) {
        require __DIR__ . "/$name[1].php";
    }
});
