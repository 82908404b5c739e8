"""Speed-up against the ideal line, as SVG. Both axes are logarithmic, since sizes double."""

from __future__ import annotations

from math import ceil, floor, log2

from jobmond.topology.scaling import Study, fastest_of_each_size

WIDTH, HEIGHT = 520, 350
LEFT, RIGHT, TOP, BOTTOM = 62, 496, 16, 300
LABEL_GAP = 30


def speedup(study: Study) -> str:
    points = study.points
    smallest = points[0].processes
    ideal = max(points[-1].processes / smallest, 2)
    low = floor(log2(max(min(point.speedup for point in points), 0.001)))
    high = ceil(log2(max(ideal, *(point.speedup for point in points))))

    def x(processes: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * log2(processes / smallest) / log2(ideal), 1)

    def y(factor: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (log2(max(factor, 0.001)) - low) / (high - low), 1)

    fastest = fastest_of_each_size(points)
    levels = {2**power: y(2**power) for power in range(low, high + 1, ceil((high - low) / 10))}
    shapes = _grid(levels, {point.processes: x(point.processes) for point in fastest})
    line = "L".join(f"{x(point.processes)} {y(point.speedup)}" for point in fastest)
    shapes.append(f'<path class="measured" d="M{line}"/>')
    shapes.append(f'<path class="ideal" d="M{LEFT} {y(1)}L{RIGHT} {y(ideal)}"/>')
    for point in points:
        tip = f"<title>{point.processes} processes: speed-up {point.speedup:.2f}</title>"
        centre = f'cx="{x(point.processes)}" cy="{y(point.speedup)}"'
        shapes.append(f'<circle {centre} r="4.5">{tip}</circle>')
    shapes += _legend_and_titles()
    return (
        f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img"'
        f' aria-label="Speed-up against the ideal line">{"".join(shapes)}</svg>'
    )


def _grid(y_by_speedup: dict[float, float], x_by_size: dict[int, float]) -> list[str]:
    shapes = []
    for factor, y in y_by_speedup.items():
        shapes.append(f'<path class="grid" d="M{LEFT} {y}H{RIGHT}"/>')
        shapes.append(_label(LEFT - 10, y + 4, f"{factor:g}", "end"))
    last_x = float("-inf")
    for processes, x in x_by_size.items():
        if x - last_x >= LABEL_GAP:
            shapes.append(f'<path class="grid" d="M{x} {TOP}V{BOTTOM}"/>')
            shapes.append(_label(x, BOTTOM + 20, str(processes), "middle"))
            last_x = x
    return shapes


def _legend_and_titles() -> list[str]:
    return [
        f'<path class="measured" d="M{LEFT + 14} {TOP + 16}h28"/>',
        _label(LEFT + 50, TOP + 20, "measured", "start"),
        f'<path class="ideal" d="M{LEFT + 14} {TOP + 34}h28"/>',
        _label(LEFT + 50, TOP + 38, "ideal", "start"),
        _label((LEFT + RIGHT) / 2, HEIGHT - 8, "Processes", "middle"),
        f'<g transform="rotate(-90)">{_label(-(TOP + BOTTOM) / 2, 14, "Speed-up", "middle")}</g>',
    ]


def _label(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{text}</text>'
