import uPlot from 'uplot';

import { element, find } from './dom';
import { type Colour, colour, onThemeChange } from './theme';

export interface Line {
  colour: Colour;
  /** Lines with a label appear in the figure's caption. */
  label?: string;
  width?: number;
  opacity?: number;
}

export interface ChartOptions {
  lines: Line[];
  /** Of the y axis; a function is asked whenever the data changes. */
  range: [number, number] | (() => [number, number]);
  /** Fills between the first line and the second. */
  band?: boolean;
  /** Formats the ticks of the x axis, which is hidden without this. */
  xTick?: (value: number) => string;
  /** Where to draw an upright rule. */
  marker?: () => number;
}

function keyOf(line: Line): HTMLElement {
  const key = element('span', { className: 'key' }, line.label!);
  key.style.setProperty('--colour', `var(--${line.colour})`);
  return key;
}

/** A line chart that fills `host` and follows the theme. */
export function chart(host: HTMLElement, { lines, range, band, xTick, marker }: ChartOptions): uPlot {
  const keys = lines.filter(({ label }) => label).map(keyOf);
  find(host.parentElement!, 'figcaption').append(element('span', { className: 'legend' }, ...keys));
  const axis: uPlot.Axis = {
    stroke: () => colour('soft'),
    grid: { stroke: () => colour('line', 0.7), width: 1 },
    ticks: { show: false },
    font: '11px system-ui, sans-serif',
  };
  const drawMarker = ({ ctx, bbox, valToPos }: uPlot) => {
    ctx.fillStyle = colour('warm');
    ctx.fillRect(
      valToPos(marker!(), 'x', true) - devicePixelRatio,
      bbox.top,
      2 * devicePixelRatio,
      bbox.height,
    );
  };
  const size = () => ({ width: host.clientWidth, height: host.clientHeight });
  const plot = new uPlot(
    {
      ...size(),
      padding: [8, xTick ? 14 : 0, 8, 0],
      legend: { show: false },
      cursor: { show: false },
      scales: { x: { time: false }, y: { range } },
      axes: [
        { ...axis, show: Boolean(xTick), size: 22, values: (_, ticks) => ticks.map((tick) => xTick!(tick)) },
        { ...axis, size: 28, space: xTick ? 40 : 18 },
      ],
      series: [
        {},
        ...lines.map((line) => ({
          stroke: () => colour(line.colour, line.opacity),
          width: line.width ?? 1.75,
          points: { show: false },
          pxAlign: 0,
        })),
      ],
      bands: band ? [{ series: [1, 2], fill: () => colour(lines[0].colour, 0.18) }] : [],
      hooks: marker ? { draw: [drawMarker] } : {},
    },
    [[0, 1], ...lines.map(() => [null, null])],
    host,
  );
  new ResizeObserver(() => plot.setSize(size())).observe(host);
  onThemeChange(() => plot.redraw(false));
  return plot;
}

export const HISTORY_STEPS = 250;

/** A chart of the last few seconds. */
export class History {
  private readonly plot: uPlot;
  private readonly steps = Array.from({ length: HISTORY_STEPS }, (_, i) => i);
  private readonly columns: (number | null)[][];

  constructor(host: HTMLElement, options: ChartOptions) {
    this.plot = chart(host, options);
    this.columns = options.lines.map(() => this.steps.map(() => null));
  }

  add(...values: number[]): void {
    this.columns.forEach((column, i) => {
      column.shift();
      column.push(values[i]);
    });
  }

  draw(): void {
    this.plot.setData([this.steps, ...this.columns]);
  }
}
