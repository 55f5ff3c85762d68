import { find } from '../ui/dom';
import { clamp, type Pair } from '../ui/geometry';
import type { Vector } from './controller';

/** The fastest that the policy was trained for, in m/s and rad/s. */
const FASTEST = { forward: 1.3, backward: 0.7, turn: 1.6 };
const KEYS: Record<string, [right: number, up: number] | undefined> = {
  ArrowUp: [0, 1],
  ArrowDown: [0, -1],
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
};

/** A stick for a pointer or the arrow keys. It steers by itself until the visitor does. */
export class Steering {
  private readonly stick: HTMLElement;
  private readonly wander: HTMLInputElement;
  private readonly keys = new Set<string>();
  private pointer?: Pair;
  private right = 0;
  private up = 0;
  private steps = 0;

  constructor(section: HTMLElement) {
    this.stick = find(section, '.stick');
    this.wander = find(section, '.wander');
    this.followPointer();
    for (const target of [this.stick, find(section, '.stage')]) this.followKeys(target);
  }

  private followPointer(): void {
    const { stick } = this;
    const move = ({ offsetX, offsetY }: PointerEvent) => {
      if (!this.pointer) return;
      const reach = stick.clientWidth / 2;
      this.pointer = [clamp(1.4 * (offsetX / reach - 1), 1), clamp(1.4 * (1 - offsetY / reach), 1)];
    };
    stick.addEventListener('pointerdown', (event) => {
      stick.setPointerCapture(event.pointerId);
      this.wander.checked = false;
      this.pointer = [0, 0];
      move(event);
    });
    stick.addEventListener('pointermove', move);
    stick.addEventListener('lostpointercapture', () => (this.pointer = undefined));
  }

  private followKeys(target: HTMLElement): void {
    target.addEventListener('keydown', (event) => {
      if (!KEYS[event.key] || event.altKey || event.metaKey) return;
      event.preventDefault();
      this.wander.checked = false;
      this.keys.add(event.key);
    });
    target.addEventListener('keyup', ({ key }) => this.keys.delete(key));
    target.addEventListener('blur', () => this.keys.clear());
  }

  private get wanted(): Pair {
    if (this.wander.checked)
      return [0.5 * Math.sin(this.steps / 110), 0.55 + 0.2 * Math.sin(this.steps / 70)];
    const held = (axis: number) => [...this.keys].reduce((sum, key) => sum + KEYS[key]![axis], 0);
    return this.pointer ?? [held(0), held(1)];
  }

  /** Eases the stick one step on, and gives the command. */
  step(): Vector {
    const [right, up] = this.wanted;
    this.steps++;
    this.right += 0.12 * (right - this.right);
    this.up += 0.12 * (up - this.up);
    return [this.up * (this.up > 0 ? FASTEST.forward : FASTEST.backward), 0, -this.right * FASTEST.turn];
  }

  draw(): void {
    this.stick.style.setProperty('--right', String(this.right));
    this.stick.style.setProperty('--up', String(this.up));
  }
}
