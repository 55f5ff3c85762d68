import loadMujoco, { type MainModule } from '@mujoco/mujoco';
import mujocoWasm from '@mujoco/mujoco/mujoco.wasm?url';
import { load, type Tensor } from 'reflexarc/run';

import { type Policy, velocityOf } from '../robot/controller';
import xml from '../robot/quadruped.xml?raw';
import { Robot } from '../robot/robot';
import { Steering } from '../robot/steering';
import { Swipe } from '../robot/swipe';
import { RobotView } from '../robot/view';
import { History } from '../ui/charts';
import { find, setText } from '../ui/dom';
import { download } from '../ui/downloads';
import type { Pair } from '../ui/geometry';
import { simulate, STEP_SECONDS } from '../ui/loop';
import { isPaused } from '../ui/pause';
import { addReadout, showWait } from '../ui/readouts';
import { onShoveButtons } from '../ui/shove';
import { formatBytes } from '../ui/units';

/** In m/s: a button's shove, and a swipe across the whole stage, which is more than it can take. */
const SHOVE = { button: 1.5, swipe: 7 };

/** vite.config.ts compiles this file from the ONNX one. */
async function loadPolicy(section: HTMLElement): Promise<Policy> {
  const bytes = await download('policies/quadruped.wasm');
  setText(find(section, '.size'), formatBytes(bytes.byteLength));
  return load<{ obs: Float32Array }, { action: Tensor<'float32'> }>(bytes);
}

async function loadPhysics(section: HTMLElement): Promise<MainModule> {
  const onProgress = (loaded: number) => showWait(section, `Downloading MuJoCo: ${formatBytes(loaded)}`);
  return loadMujoco({ wasmBinary: await download(mujocoWasm, onProgress) });
}

export async function startRobot(section: HTMLElement): Promise<void> {
  const [policy, mujoco] = await Promise.all([loadPolicy(section), loadPhysics(section)]);
  const robot = new Robot(mujoco, xml, policy);
  const stage = find<HTMLCanvasElement>(section, '.stage');
  const view = new RobotView(stage, robot);
  const steering = new Steering(section);

  let push: Pair = [0, 0];
  const pushOf = ([right, up]: Pair, strength: number) => view.toGround(strength * right, strength * up);
  const shove = (direction: Pair, strength: number) => {
    if (!isPaused()) robot.shove(...(push = pushOf(direction, strength)));
  };
  onShoveButtons(section, (right) => shove([right, 0], SHOVE.button));
  const swipe = new Swipe(stage, (whole) => shove(whole, SHOVE.swipe));

  const showPace = addReadout(section, 'pace', { after: ' m/s' });
  const showFalls = addReadout(section, 'falls', { before: 'falls: ' });
  const asked = { label: 'asked', colour: 'soft', width: 3, opacity: 0.45 } as const;
  const [speed, turn] = [
    new History(find(section, '.forward'), {
      range: [-1, 1.6],
      lines: [asked, { label: 'does', colour: 'warm' }],
    }),
    new History(find(section, '.turn'), {
      range: [-2.2, 2.2],
      lines: [asked, { label: 'does', colour: 'third' }],
    }),
  ];
  const knees = new History(find(section, '.knees'), {
    range: [-2, 2],
    lines: [
      { label: 'left', colour: 'cool', width: 1 },
      { label: 'right', colour: 'warm', width: 1 },
    ],
  });

  view.follow(push);
  simulate(section, {
    timed: () => policy({ obs: robot.controller.obs }),
    step() {
      const command = steering.step();
      robot.advance(STEP_SECONDS, command);
      push = [0.93 * push[0], 0.93 * push[1]];
      view.follow(swipe.soFar ? pushOf(swipe.soFar, SHOVE.swipe) : push);
      speed.add(command[0], velocityOf(robot.data)[0]);
      turn.add(command[2], robot.data.qvel[5]);
      knees.add(robot.controller.action[2], robot.controller.action[5]);
    },
    draw() {
      for (const part of [view, steering, speed, turn, knees]) part.draw();
      showPace((Math.round(10 * velocityOf(robot.data)[0]) / 10).toFixed(1));
      showFalls(String(robot.falls));
    },
  });
}
