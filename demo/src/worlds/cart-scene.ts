import { find } from '../ui/dom';
import { clamp, type Point } from '../ui/geometry';
import { STEP_SECONDS } from '../ui/loop';
import { addReadout, type Readout } from '../ui/readouts';
import { onShove } from '../ui/shove';
import { Stage } from '../ui/stage';
import { colour } from '../ui/theme';
import { drawCart, drawGhosts, drawTrack } from './cart-drawing';
import { advance, collapse, hasFallen, POLE, restart, tipOf } from './cartpole';

const SHOVE = 1.7;
/** Strong enough that a drag across a phone's screen topples the pole. */
const HAND = 14;
const STEPS_DOWN = 55;
/** A breath of wind now and then, so that the policy always has work to do. */
const BREEZE = { everySteps: 170, spin: 0.7 };

/** One cart-pole that the visitor can shove and drag. It starts again after a fall. */
export class CartScene {
  readonly state = new Float32Array(4);
  private readonly stage: Stage;
  private readonly showUpright: Readout;
  private readonly showFalls: Readout;
  private readonly trail: Point[] = [];
  private stepsUp = 0;
  private stepsDown = 0;
  private falls = 0;
  private shownPush = 0;
  private gust = 0;

  constructor(
    section: HTMLElement,
    private readonly onRestart?: () => void,
  ) {
    this.stage = new Stage(find(section, '.stage'));
    this.stage.holdTouches(({ x, y }) => Math.abs(x - this.state[0]) < 0.6 && y < POLE + 0.35);
    this.showUpright = addReadout(section, 'upright', { after: ' s upright' });
    this.showFalls = addReadout(section, 'falls', { before: 'falls: ' });
    restart(this.state, 0);
    onShove(section, (direction) => this.shove(direction * SHOVE));
  }

  private shove(spin: number): void {
    this.state[3] += spin;
    this.gust = spin / SHOVE;
  }

  /** What the pointer has hold of: the cart if it was pressed that low, else the pole's tip. */
  private get grip(): Point {
    return this.stage.grabbed!.y < 0.1 ? { x: this.state[0], y: -0.1 } : tipOf(this.state);
  }

  /** One step with the policy's push, from -1 to 1. */
  step(push: number): void {
    const { state, stage } = this;
    this.gust *= 0.9;
    this.shownPush += 0.3 * ((this.stepsDown ? 0 : push) - this.shownPush);
    this.trail.push(tipOf(state));
    if (this.trail.length > 24) this.trail.shift();
    if (this.stepsDown) return this.lieDown();

    const pull = stage.held ? clamp(stage.held.x - this.grip.x, 2) : 0;
    if (stage.held && stage.grabbed!.y < 0.1) advance(state, 0, push + 0.7 * pull);
    else advance(state, 0, push, HAND * pull);
    if (++this.stepsUp % BREEZE.everySteps === 0)
      this.shove(Math.random() < 0.5 ? -BREEZE.spin : BREEZE.spin);
    if (hasFallen(state, 0)) [this.stepsDown, this.falls] = [1, this.falls + 1];
  }

  private lieDown(): void {
    collapse(this.state);
    if (++this.stepsDown < STEPS_DOWN) return;
    this.stepsDown = this.stepsUp = this.trail.length = 0;
    restart(this.state, 0);
    this.onRestart?.();
  }

  /** `others` are the states of more carts, to show faintly behind it. */
  draw(others?: Float32Array): void {
    const { stage, state, trail, gust } = this;
    // A narrow screen shows part of the track, and follows the cart.
    const isNarrow = stage.width < 520;
    stage.begin({ x: isNarrow ? 0.5 * state[0] : 0, y: 0.65, width: isNarrow ? 3.4 : 5.8, height: 2.35 });
    drawTrack(stage);
    if (others) drawGhosts(stage, others);
    trail.slice(1).forEach((point, i) => stage.line(colour('warm', i / 110), 0.03, trail[i], point));
    const tip = tipOf(state);
    for (const drop of [0.02, 0.16, 0.3]) {
      const end = { x: tip.x - Math.sign(gust) * (0.2 + drop / 3), y: tip.y - drop };
      stage.line(colour('third', Math.abs(gust) * 1.5), 0.025, { ...end, x: end.x - 0.6 * gust }, end);
    }
    if (stage.held) {
      stage.line(colour('third', 0.8), 0.02, this.grip, stage.held);
      stage.disc(colour('third'), stage.held, 0.05);
    }
    drawCart(stage, state, this.shownPush, this.stepsDown > 0);
    this.showUpright((this.stepsUp * STEP_SECONDS).toFixed(1));
    this.showFalls(String(this.falls));
  }
}
