const { execFileSync } = require('node:child_process');
const path = require('node:path');

/** The score of each episode. The examples are ES modules, so they run in a process of their own. */
function scoresOf(name, seed) {
  const script = `
    import { createSession } from 'reflexarc';
    import { train${name} as train } from './examples/${name.toLowerCase()}.js';
    let state = ${seed};
    const random = () => (state = (state * 48271 + 11) % 2147483647) / 2147483647;
    const scores = [];
    const session = await createSession({ seed: ${seed}, deterministic: true });
    train(session, { random, report: (score) => scores.push(score) });
    console.log(JSON.stringify(scores));`;
  const cwd = path.resolve(__dirname, '../..');
  return JSON.parse(execFileSync(process.execPath, ['--input-type=module', '-e', script], { cwd }));
}

const mean = (scores) => scores.reduce((sum, score) => sum + score) / scores.length;

test.each([1, 2])('PPO learns to balance a pole, from seed %i', (seed) => {
  const lengths = scoresOf('Ppo', seed);
  expect(mean(lengths.slice(0, 20))).toBeLessThan(40);
  expect(mean(lengths.slice(-20))).toBeGreaterThan(300);
});

test.each([1, 2])('SAC learns to swing a pendulum up, from seed %i', (seed) => {
  const returns = scoresOf('Sac', seed);
  expect(mean(returns.slice(0, 4))).toBeLessThan(-900);
  expect(mean(returns.slice(-8))).toBeGreaterThan(-300);
});
