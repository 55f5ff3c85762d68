/** @jest-environment jsdom */
const fs = require('node:fs');
const path = require('node:path');

const { createSession } = require('reflexarc');

const file = path.join(__dirname, '../fixtures/formats/numpy/deflated.npz');

test.each([
  ['a path', () => file],
  ['a Buffer of another realm', () => fs.readFileSync(file)],
  ['a File with no stream', () => new File([fs.readFileSync(file)], 'weights.npz')],
])('%s reads with no fetch, streams or decompression', async (_, make) => {
  const session = await createSession();
  const tensors = await session.readCheckpoint(make());
  expect([...tensors.get('big').data]).toEqual([0, 1, 2, 3, 4]);
  session.close();
});
