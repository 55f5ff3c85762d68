// node examples/train.js ppo|sac
import { createSession } from 'reflexarc';

import { trainPpo } from './ppo.js';
import { trainSac } from './sac.js';

const train = process.argv[2] === 'sac' ? trainSac : trainPpo;
const session = await createSession();
const start = performance.now();
/** @type {number[]} */
const scores = [];
train(session, { report: (score) => scores.push(score) });

const group = Math.ceil(scores.length / 15);
for (let first = 0; first < scores.length; first += group) {
  const some = scores.slice(first, first + group);
  const mean = some.reduce((sum, score) => sum + score) / some.length;
  console.log(`episodes to ${String(first + some.length)}: ${mean.toFixed(0)}`);
}
console.log(`${((performance.now() - start) / 1000).toFixed(1)} s`);
session.close();
