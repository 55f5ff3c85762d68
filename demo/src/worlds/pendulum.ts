import { find } from '../ui/dom';
import { clamp, distance, type Point, wrapAngle } from '../ui/geometry';
import { STEP_SECONDS } from '../ui/loop';
import { addReadout, type Readout } from '../ui/readouts';
import { onShove } from '../ui/shove';
import { Stage } from '../ui/stage';
import { colour } from '../ui/theme';

const PIVOT = { x: 0, y: 0 };

/** A pendulum that the visitor can shove and drag. demo/training/worlds.py has the same equations. */
export class PendulumScene {
  private readonly stage: Stage;
  private readonly showUpright: Readout;
  private readonly trail: Point[] = [];
  private angle = 3;
  private spin = 0;
  private torque = 0;
  private stepsUp = 0;

  constructor(section: HTMLElement) {
    this.stage = new Stage(find(section, '.stage'));
    this.stage.holdTouches((point) => Math.min(distance(point, this.weight), distance(point, PIVOT)) < 0.6);
    this.showUpright = addReadout(section, 'upright', { after: ' s upright' });
    onShove(section, (direction) => (this.spin += 3.5 * direction * Math.sign(Math.cos(this.angle))));
  }

  observe(): number[] {
    return [Math.cos(this.angle), Math.sin(this.angle), this.spin / 4];
  }

  private get weight(): Point {
    return { x: Math.sin(this.angle), y: Math.cos(this.angle) };
  }

  /** One step with the policy's torque, from -1 to 1. */
  step(torque: number): void {
    const { held } = this.stage;
    const hand = held ? 160 * wrapAngle(Math.atan2(held.x, held.y) - this.angle) - 20 * this.spin : 0;
    const turn = 15 * Math.sin(this.angle) + 6 * torque - 0.1 * this.spin + hand;
    this.spin = clamp(this.spin + STEP_SECONDS * turn, 12);
    this.angle = wrapAngle(this.angle + STEP_SECONDS * this.spin);
    this.torque = torque;
    this.stepsUp = Math.abs(this.angle) < 0.25 ? this.stepsUp + 1 : 0;
    this.trail.push(this.weight);
    if (this.trail.length > 22) this.trail.shift();
  }

  draw(): void {
    const { stage, trail, weight } = this;
    stage.begin({ x: 0, y: 0.1, width: 2.6, height: 2.7 });
    stage.stroke(colour('soft', 0.25), 0.01, (context) => context.arc(0, 0, 1, 0, 2 * Math.PI));
    stage.stroke(colour('cool', 0.3), 0.06, (context) =>
      context.arc(0, 0, 1, Math.PI / 2 - 0.25, Math.PI / 2 + 0.25),
    );
    trail.slice(1).forEach((point, i) => stage.line(colour('warm', i / 70), 0.002 * i, trail[i], point));
    const start = Math.PI / 2 - this.angle;
    const end = start - 2.4 * this.torque;
    stage.stroke(colour('cool'), 0.035, (context) => context.arc(0, 0, 0.24, start, end, end < start));
    if (stage.held) stage.line(colour('third', 0.8), 0.02, weight, stage.held);
    stage.line(colour('warm'), 0.06, PIVOT, weight);
    stage.disc(colour('warm'), weight, 0.125);
    stage.disc(colour('ink'), PIVOT, 0.12);
    stage.disc(colour('well'), PIVOT, 0.04);
    this.showUpright((this.stepsUp * STEP_SECONDS).toFixed(1));
  }
}
