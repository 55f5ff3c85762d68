import type { Point } from '../ui/geometry';
import type { Stage } from '../ui/stage';
import { type Colour, colour } from '../ui/theme';
import { advance, hasFallen, restart } from './cartpole';

const MOST = 2000;
const STEPS_DOWN = 40;
/** Poles are coloured by their lean, in radians; each colour is one path. */
const LEANS: [upTo: number, Colour][] = [
  [0.05, 'cool'],
  [0.14, 'third'],
  [Infinity, 'warm'],
];

/** Cart-poles on a grid of unit cells. */
export class Field {
  readonly states = new Float32Array(4 * MOST);
  private readonly stepsDown = new Uint8Array(MOST);
  count = 0;
  columns = 1;
  rows = 1;

  constructor() {
    for (let agent = 0; agent < MOST; agent++) restart(this.states, 4 * agent);
  }

  arrange(count: number, aspect: number): void {
    this.count = count;
    this.columns = Math.ceil(Math.sqrt(count * aspect));
    this.rows = Math.ceil(count / this.columns);
  }

  private placeOf(agent: number): Point {
    return { x: (agent % this.columns) + 0.5, y: this.rows - 0.85 - Math.floor(agent / this.columns) };
  }

  /** Adds `spinAt(place)` to every pole. */
  blow(spinAt: (place: Point) => number): void {
    for (let agent = 0; agent < this.count; agent++)
      this.states[4 * agent + 3] += spinAt(this.placeOf(agent));
  }

  get standing(): number {
    return this.stepsDown.subarray(0, this.count).filter((steps) => steps === 0).length;
  }

  step(actions: Int32Array): void {
    const { states, stepsDown } = this;
    for (let agent = 0; agent < actions.length; agent++) {
      if (stepsDown[agent]) {
        if (--stepsDown[agent] === 0) restart(states, 4 * agent);
        continue;
      }
      advance(states, 4 * agent, actions[agent] - 1);
      if (hasFallen(states, 4 * agent)) stepsDown[agent] = STEPS_DOWN;
    }
  }

  draw(stage: Stage): void {
    const { states, columns, rows } = this;
    stage.begin({ x: columns / 2, y: rows / 2, width: columns + 1.5, height: rows + 1.5 });
    const [carts, fallen, poles] = [new Path2D(), new Path2D(), LEANS.map(() => new Path2D())];
    for (let agent = 0; agent < this.count; agent++) {
      const place = this.placeOf(agent);
      const [x, y, angle] = [place.x + 0.25 * states[4 * agent], place.y, states[4 * agent + 2]];
      carts.rect(x - 0.17, y - 0.1, 0.34, 0.12);
      const pole = this.stepsDown[agent]
        ? fallen
        : poles[LEANS.findIndex(([upTo]) => Math.abs(angle) <= upTo)];
      pole.moveTo(x, y);
      pole.lineTo(x + 0.66 * Math.sin(angle), y + 0.66 * Math.cos(angle));
    }
    const { context } = stage;
    context.lineWidth = 0.09;
    context.lineCap = 'butt';
    [...poles, fallen].forEach((path, i) => {
      context.strokeStyle = colour(LEANS[i]?.[1] ?? 'soft');
      context.stroke(path);
    });
    context.fillStyle = colour('ink', 0.75);
    context.fill(carts);
  }
}
