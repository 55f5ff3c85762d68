// What lies between a simulator and a locomotion policy. demo/training/quadruped.py observes and acts in the same way.

export const JOINTS = 12;
/** Physics steps for each call of the policy. */
const DECIMATION = 3;
const STRIDE_CALLS = 14;
const ACTION_SCALE = 0.5;
const FRAME = 14 + 3 * JOINTS;
const HISTORY = 2;

export type Vector = [number, number, number];
export type Policy = (input: { obs: Float32Array }) => { action: { data: Float32Array } };

/** MuJoCo's arrays for a free body and its joints. */
export interface Body {
  qpos: Float64Array;
  qvel: Float64Array;
  ctrl: Float64Array;
}

const cross = ([a, b, c]: Vector, [x, y, z]: Vector): Vector => [b * z - c * y, c * x - a * z, a * y - b * x];

/** A vector of the world, as the torso sees it. */
export function toTorso({ qpos }: Body, vector: Vector): Vector {
  const axis: Vector = [qpos[4], qpos[5], qpos[6]];
  const once = cross(vector, axis);
  const twice = cross(once, axis);
  return vector.map((value, i) => value + 2 * (qpos[3] * once[i] + twice[i])) as Vector;
}

export const velocityOf = (body: Body): Vector => toTorso(body, [body.qvel[0], body.qvel[1], body.qvel[2]]);
export const gravityOf = (body: Body): Vector => toTorso(body, [0, 0, -1]);

export class Controller {
  /** The last frames, newest first. */
  readonly obs = new Float32Array(HISTORY * FRAME);
  action: Float32Array = new Float32Array(JOINTS);
  private steps = 0;

  constructor(
    private readonly policy: Policy,
    private readonly standing: Float64Array,
  ) {}

  private frame(body: Body, command: Vector): number[] {
    const phase = (2 * Math.PI * this.steps) / DECIMATION / STRIDE_CALLS;
    return [
      ...command,
      ...[Math.sin(phase), Math.cos(phase)],
      ...velocityOf(body),
      ...body.qvel.subarray(3, 6).map((spin) => spin * 0.25),
      ...gravityOf(body).map((down) => down * 2),
      ...body.qpos.subarray(7).map((angle, joint) => (angle - this.standing[joint]) * 2),
      ...body.qvel.subarray(6).map((speed) => speed * 0.1),
      ...this.action,
    ];
  }

  /** Sets the joints' targets. Call it before each physics step, with speeds forward, leftward and turning left. */
  drive(body: Body, command: Vector): void {
    if (this.steps % DECIMATION === 0) {
      const frame = this.frame(body, command);
      this.obs.copyWithin(FRAME, 0);
      for (let age = 0; age < (this.steps ? 1 : HISTORY); age++) this.obs.set(frame, age * FRAME);
      this.action = this.policy({ obs: this.obs }).action.data;
      body.ctrl.set(this.standing.map((angle, joint) => angle + ACTION_SCALE * this.action[joint]));
    }
    this.steps++;
  }
}
