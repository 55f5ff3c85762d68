// The demo's worlds and policies, without a page.
const fs = require('node:fs');
const path = require('node:path');

const { physics, quadruped } = require('../../fixtures/demo/expected.json');
const { blocksOf } = require('../../js/examples.js');
const { shell } = require('../../package/install.js');
const { root } = require('../support.js');
const { bundle, demoModule } = require('./modules.js');
const { policies } = require('./visitor.js');

/** Gives what `run` returns, in another process: Jest cannot import MuJoCo's ES module. */
async function withRobot(run, argument) {
  const script = `
    import loadMujoco from '@mujoco/mujoco';
    import { createSession } from 'reflexarc';
    import { load } from 'reflexarc/run';
    import { velocityOf } from './robot/controller';
    import xml from './robot/quadruped.xml';
    import { Robot } from './robot/robot';
    const [mujoco, session] = [await loadMujoco(), await createSession({ deterministic: true })];
    const act = session.makeCallable(await session.load('demo/public/policies/quadruped.onnx'));
    const trained = await load(await session.compile(act, { weights: 'float16' }));
    const make = (policy = trained) => new Robot(mujoco, xml, policy);
    console.log(JSON.stringify((${run})({ make, velocityOf }, ${JSON.stringify(argument)})));`;
  return JSON.parse(
    await shell(root, process.execPath, ['--input-type=module', '-e', bundle(script, 'esm')]),
  );
}

test('every policy is under 200 KB', () => {
  const sizes = fs.readdirSync(policies).map((file) => fs.statSync(path.join(policies, file)).size);
  expect(Math.max(...sizes)).toBeLessThan(200_000);
});

test("the page's cart-pole moves as the one that the policies were trained on", () => {
  const state = Float64Array.from(physics.start);
  const { advance } = demoModule('worlds/cartpole');
  for (const push of physics.pushes) advance(state, 0, push);
  expect([...state]).toEqual(physics.end.map((value) => expect.closeTo(value, 9)));
});

describe('the robot', () => {
  test('observes what it observed in training', async () => {
    const obs = await withRobot(({ make }, { start, command, actions }) => {
      const robot = make(() => ({ action: { data: actions.shift() ?? Array(12).fill(0) } }));
      robot.data.qpos.set(start);
      robot.advance(0.03 * actions.length + 0.01, command);
      return [...robot.controller.obs];
    }, quadruped);
    expect(obs).toEqual(quadruped.obs.map((value) => expect.closeTo(value, 2)));
  });

  test('goes and turns as fast as it is told', async () => {
    const commands = [
      [0, 0, 0],
      [1.2, 0, 0],
      [-0.6, 0, 0],
      [0, 0, 1.4],
      [0.8, 0, -1],
    ];
    const done = await withRobot(
      ({ make, velocityOf }, commands) =>
        commands.map((command) => {
          const [robot, mean] = [make(), [0, 0, 0]];
          robot.advance(2, command);
          for (let step = 0; step < 200; step++) {
            robot.advance(0.02, command);
            [...velocityOf(robot.data).slice(0, 2), robot.data.qvel[5]].forEach(
              (speed, i) => (mean[i] += speed / 200),
            );
          }
          return mean;
        }),
      commands,
    );
    expect(Math.max(...done.flat().map((speed, i) => Math.abs(speed - commands.flat()[i])))).toBeLessThan(
      0.2,
    );
  });

  test('walks by the recipe in the docs', async () => {
    const blocks = blocksOf(fs.readFileSync(path.join(root, 'docs/robots.md'), 'utf8'));
    const script = `
      const session = await (await import('reflexarc')).createSession();
      const xml = ${JSON.stringify(fs.readFileSync(path.join(root, 'demo/src/robot/quadruped.xml'), 'utf8'))};
      ${blocks.map(({ code }) => code).join('')}
      console.log(data.qpos[0] / data.time);`;
    const speed = await shell(root, process.execPath, ['--input-type=module', '-e', script]);
    expect(Math.abs(speed - 0.8)).toBeLessThan(0.1);
  });

  test('survives shoves from every side, and gets up after one that is too hard', async () => {
    const falls = await withRobot(({ make }) => {
      const robot = make();
      for (let angle = 0; angle < 24; angle++) {
        robot.advance(2.02, [0.7, 0, 0]);
        robot.shove(1.5 * Math.cos(angle), 1.5 * Math.sin(angle));
      }
      const before = robot.falls;
      robot.shove(-7 * Math.sin(robot.heading), 7 * Math.cos(robot.heading));
      for (let step = 0; step < 300; step++) robot.advance(0.02, [0, 0, 0]);
      return [before, robot.falls, robot.data.qpos[2] > 0.25];
    });
    expect(falls).toEqual([0, 1, true]);
  });
});

test.each([1, 2, 3])('PPO goes from falling to balancing, with seed %i', async (seed) => {
  let drawn = seed;
  const random = jest
    .spyOn(Math, 'random')
    .mockImplementation(() => (drawn = (drawn * 48271) % 2147483647) / 2147483647);
  const session = await require('reflexarc').createSession({ seed, deterministic: true });
  const learner = new (demoModule('learning/ppo').Learner)(session);
  expect(learner.examine()).toBeLessThan(150);
  for (let round = 0; round < 50; round++) learner.round();
  expect(learner.examine()).toBeGreaterThan(450);
  random.mockRestore();
  session.close();
});
