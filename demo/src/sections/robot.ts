import loadMujoco from '@mujoco/mujoco';
import mujocoWasm from '@mujoco/mujoco/mujoco.wasm?url';
import { load, type Tensor } from 'reflexarc/run';

import { type Policy, velocityOf } from '../robot/controller';
import xml from '../robot/quadruped.xml?raw';
import { Robot } from '../robot/robot';
import { Steering } from '../robot/steering';
import { RobotView } from '../robot/view';
import { History } from '../ui/charts';
import { find, formatBytes, setText } from '../ui/dom';
import { isPaused, simulate, STEP_SECONDS } from '../ui/loop';

/** In m/s: a button's shove, and a swipe across the whole stage, which is more than it can take. */
const SHOVE = { button: 1.5, swipe: 7 };

async function download(url: string): Promise<ArrayBuffer> {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${url}: HTTP status ${response.status}`);
  return response.arrayBuffer();
}

/** vite.config.ts compiles this file from the ONNX one. */
async function loadPolicy(section: HTMLElement): Promise<Policy> {
  const bytes = await download('policies/quadruped.wasm');
  setText(find(section, '.size'), formatBytes(bytes.byteLength));
  return load<{ obs: Float32Array }, { action: Tensor<'float32'> }>(bytes);
}

/** Calls `swiped` with how far a pointer went, rightward and upward, as a part of the stage's width. */
function onSwipe(stage: HTMLElement, swiped: (right: number, up: number) => void): void {
  let start: PointerEvent | undefined;
  stage.addEventListener('pointerdown', (event) => {
    stage.setPointerCapture(event.pointerId);
    start = event;
  });
  stage.addEventListener('pointerup', ({ clientX, clientY }) => {
    if (start)
      swiped((clientX - start.clientX) / stage.clientWidth, (start.clientY - clientY) / stage.clientWidth);
    start = undefined;
  });
}

export async function startRobot(section: HTMLElement): Promise<void> {
  const [policy, mujoco] = await Promise.all([
    loadPolicy(section),
    download(mujocoWasm).then((wasmBinary) => loadMujoco({ wasmBinary })),
  ]);
  const robot = new Robot(mujoco, xml, policy);
  const stage = find<HTMLCanvasElement>(section, '.stage');
  const view = new RobotView(stage, robot);
  const steering = new Steering(section);

  let push: [number, number] = [0, 0];
  const shove = (right: number, up: number) => {
    if (!isPaused()) robot.shove(...(push = view.toGround(right, up)));
  };
  find(section, 'button.left').addEventListener('click', () => shove(-SHOVE.button, 0));
  find(section, 'button.right').addEventListener('click', () => shove(SHOVE.button, 0));
  onSwipe(stage, (right, up) => shove(SHOVE.swipe * right, SHOVE.swipe * up));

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
      view.follow((push = [0.93 * push[0], 0.93 * push[1]]));
      speed.add(command[0], velocityOf(robot.data)[0]);
      turn.add(command[2], robot.data.qvel[5]);
      knees.add(robot.controller.action[2], robot.controller.action[5]);
    },
    draw() {
      for (const part of [view, steering, speed, turn, knees]) part.draw();
      setText(find(section, '.pace'), (Math.round(10 * velocityOf(robot.data)[0]) / 10).toFixed(1));
      setText(find(section, '.falls'), String(robot.falls));
    },
  });
}
