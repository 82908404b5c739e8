<?php

declare(strict_types=1);

namespace Jobmond;

/** A graph's legend, as rrdtool's arguments: a table of plain numbers under their units. */
final class Legend
{
    /** By the frontend's name for a statistic, its heading and rrdtool's function. */
    private const COLUMNS = [
        'now' => ['Last', 'LAST'],
        'min' => ['Min', 'MINIMUM'],
        'avg' => ['Avg', 'AVERAGE'],
        'max' => ['Max', 'MAXIMUM'],
    ];
    private const NEW_LINE = " COMMENT:'\\l'";
    // In letters: a figure, the gap that rrdtool adds after it, and a series' box of colour.
    private const FIGURE = 8;
    private const GAP = 2;
    private const BOX = 2;
    private const LETTER_PIXELS = 7;
    private const MARGIN_PIXELS = 44; // beside the plot, which labels and figures may use too

    private string $units;
    private int $decimals;
    private array $columns;
    private int $labelWidth;

    /** rrdtool would break a row that is too long anywhere, so a narrow graph gets fewer columns. */
    public function __construct(array $definition, array $labels, array $statistics, int $plotPixels)
    {
        $this->units = Report::plain($definition['vertical_label']);
        $this->decimals = (int) ($definition['jobmond']['decimals'] ?? 1);
        $letters = intdiv($plotPixels + self::MARGIN_PIXELS, self::LETTER_PIXELS);
        $narrowest = strlen($this->units) - self::BOX;
        $mostColumns = max(intdiv($letters - $narrowest, self::FIGURE + self::GAP), 1);
        $this->columns = array_slice(array_intersect_key(self::COLUMNS, array_flip($statistics)), 0, $mostColumns);
        $room = $letters - count($this->columns) * (self::FIGURE + self::GAP);
        $fitting = array_filter(array_map('strlen', $labels), fn (int $length): bool => $length <= $room);
        $this->labelWidth = max([$narrowest, ...$fitting]);
    }

    public function headings(): string
    {
        $row = $this->inPlaceOfLabel($this->units);
        foreach ($this->columns as [$heading]) {
            $row .= " COMMENT:'" . str_pad($heading, self::FIGURE, ' ', STR_PAD_LEFT) . "'";
        }
        return $this->columns ? $row . self::NEW_LINE : '';
    }

    public function label(string $label): string
    {
        return str_pad(Report::plain($label), $this->labelWidth);
    }

    /** What follows a series' label. Those of a long one go below it, in their columns. */
    public function figures(string $series, string $label): string
    {
        $row = strlen($label) > $this->labelWidth ? self::NEW_LINE . $this->inPlaceOfLabel('') : '';
        $format = '%' . self::FIGURE . ".{$this->decimals}lf";
        foreach ($this->columns as $name => [, $function]) {
            $row .= " VDEF:{$series}_$name=$series,$function GPRINT:'{$series}_$name':'$format'";
        }
        return $this->columns ? $row . self::NEW_LINE : '';
    }

    private function inPlaceOfLabel(string $text): string
    {
        return " COMMENT:'" . str_pad($text, self::BOX + $this->labelWidth) . "'";
    }
}
