const { gzipSync } = require('node:zlib');

const { ops } = require('reflexarc');
const { loadSync } = require('reflexarc/run');

const { noise, open } = require('./support.js');

let session;
beforeEach(async () => (session = await open()));
afterEach(() => session.close());

/** The file of a callable that gives these values back, and what it gives. */
async function stored(shape, data, weights) {
  const table = session.variable({ shape, data });
  const one = session.placeholder({ shape: [] });
  const bytes = await session.compile(session.makeCallable({ inputs: one, outputs: ops.mul(table, one) }), {
    weights,
  });
  return { bytes, values: loadSync(bytes)(1).data };
}

test('float16 and int8 make a file 2 and 4 times smaller', async () => {
  const sizes = [];
  for (const weights of ['float32', 'float16', 'int8'])
    sizes.push((await stored([512, 512], noise(2 ** 18), weights)).bytes.length);
  expect(sizes.map((size) => Math.round((10 * sizes[0]) / size) / 10)).toEqual([
    1,
    2,
    expect.closeTo(3.8, 0.3),
  ]);
});

test('float16 keeps each of its own values, and rounds the middle of two to the even one', async () => {
  const half = (bits) =>
    bits < 1024 ? bits * 2 ** -24 : (1 + (bits % 1024) / 1024) * 2 ** ((bits >> 10) - 15);
  const all = Array.from({ length: 0x7bff }, (_, bits) => bits);
  const given = all.flatMap((bits) => [half(bits + 1), -(half(bits) + half(bits + 1)) / 2]);
  const wanted = all.flatMap((bits) => [half(bits + 1), -half(bits + (bits % 2))]);
  const { values } = await stored([all.length, 2], Float32Array.from(given), 'float16');
  expect(wanted.findIndex((value, i) => value !== values[i])).toBe(-1);
});

test.each([
  ['rows', [24, 40], (i) => Math.floor(i / 40)],
  ['columns', [40, 24], (i) => i % 24],
  ['filters', [24, 5, 3, 3], (i) => Math.floor(i / 45)],
  ['the last axis of filters', [3, 3, 5, 24], (i) => i % 24],
])('int8 has a scale for each channel, where those are %s', async (_, shape, channelOf) => {
  const rangeOf = (i) => (channelOf(i) === 5 ? 0 : 2 ** -channelOf(i));
  const data = noise(shape.reduce((a, b) => a * b)).map((value, i) => value * rangeOf(i));
  const { values } = await stored(shape, data, 'int8');
  expect(values).not.toEqual(data);
  expect(data.findIndex((value, i) => Math.abs(value - values[i]) > rangeOf(i) / 253)).toBe(-1);
});

describe.each(['float16', 'int8'])('%s leaves whole', (weights) => {
  test.each([
    ['a vector', [1, 200], noise(200)],
    ['a mask', [10, 10], noise(100).map((value) => (value > 0 ? -Infinity : value))],
    ['a large mask', [10, 10], noise(100).map((value) => (value > 0 ? -1e9 : value))],
  ])('%s', async (_, shape, data) => {
    expect((await stored(shape, data, weights)).values).toEqual(data);
  });

  test('a variable that the callable writes', async () => {
    const table = session.variable({ shape: [10, 10], data: noise(100) });
    const f = session.makeCallable({ outputs: table, updates: [[table, ops.neg(table)]] });
    expect(loadSync(await session.compile(f, { weights }))().data).toEqual(noise(100));
  });
});

test('a file holds only the kernels that it uses', async () => {
  const x = session.placeholder({ shape: [4, 4] });
  const sizeOf = async (outputs) =>
    gzipSync(await session.compile(session.makeCallable({ inputs: x, outputs }))).length;
  const [plain, rich] = [await sizeOf(ops.relu(x)), await sizeOf(ops.softmax(ops.matmul(x, ops.sin(x)), 1))];
  expect(plain).toBeLessThan(10_000);
  expect(rich).toBeGreaterThan(plain + 3000);
});
