import type { MainModule, MjData, MjModel } from '@mujoco/mujoco';

import { Controller, gravityOf, type Policy, type Vector } from './controller';

const SECONDS_DOWN = 1.5;

/** The quadruped in MuJoCo, under a policy. It is put back on its feet after a fall. */
export class Robot {
  readonly model: MjModel;
  readonly data: MjData;
  controller!: Controller;
  falls = 0;
  private fellAt?: number;

  constructor(
    private readonly mujoco: MainModule,
    xml: string,
    private readonly policy: Policy,
  ) {
    this.model = mujoco.MjModel.from_xml_string(xml);
    this.data = new mujoco.MjData(this.model);
    this.stand(0, 0);
  }

  private stand(x: number, y: number): void {
    const { mujoco, model, data } = this;
    mujoco.mj_resetDataKeyframe(model, data, 0);
    data.qpos.set([x, y]);
    mujoco.mj_forward(model, data);
    this.controller = new Controller(this.policy, data.qpos.slice(7));
    this.fellAt = undefined;
  }

  /** The angle from the world's x axis to where it faces. */
  get heading(): number {
    const [w, x, y, z] = this.data.qpos.subarray(3, 7);
    return Math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z));
  }

  /** Adds to the torso's velocity over the ground, in m/s. */
  shove(x: number, y: number): void {
    this.data.qvel[0] += x;
    this.data.qvel[1] += y;
  }

  advance(seconds: number, command: Vector): void {
    const { mujoco, model, data } = this;
    for (let steps = Math.round(seconds / model.opt.timestep); steps > 0; steps--) {
      if (this.fellAt === undefined) this.controller.drive(data, command);
      mujoco.mj_step(model, data);
    }
    if (this.fellAt !== undefined) {
      if (data.time > this.fellAt + SECONDS_DOWN) this.stand(data.qpos[0], data.qpos[1]);
    } else if (gravityOf(data)[2] > -0.3 || data.qpos[2] < 0.09) {
      this.fellAt = data.time;
      this.falls++;
    }
  }
}
