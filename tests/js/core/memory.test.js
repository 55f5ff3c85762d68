const { ops } = require('reflexarc');

const { expectError, numbers, useSession } = require('./support.js');

const fixture = useSession();
const used = () => fixture.session.memory().usedBytes;

function layer(size) {
  const { session } = fixture;
  const x = session.placeholder({ shape: [null, size] });
  const weight = session.variable(0.5, { shape: [size, size] });
  return { x, weight, y: ops.relu(ops.matmul(x, weight)) };
}

test('a million calls leave the used memory unchanged', () => {
  const { x, y } = layer(4);
  const count = fixture.session.variable(0, { dtype: 'int32' });
  const f = fixture.session.makeCallable({
    inputs: { x },
    outputs: { y },
    updates: [[count, ops.add(count, 1)]],
  });
  const obs = Float32Array.of(1, 2, 3, 4);
  f({ x: obs });
  const before = fixture.session.memory();
  for (let i = 0; i < 1e6; i++) f({ x: obs });
  expect(fixture.session.memory()).toEqual(before);
  expect(count.get()).toBe(1e6 + 1);
});

test('results and later calls survive memory growth', () => {
  const { x, y } = layer(32);
  const f = fixture.session.makeCallable({ inputs: x, outputs: y });
  const ones = new Float32Array(32).fill(1);
  const early = f(ones);
  const { heapBytes } = fixture.session.memory();
  fixture.session.variable(0, { shape: [heapBytes / 2] });
  expect(fixture.session.memory().heapBytes).toBeGreaterThan(heapBytes);
  expect([numbers(early), numbers(f(ones))]).toEqual([Array(32).fill(16), Array(32).fill(16)]);
});

test('plans share packed weights, and there is a bounded number of them', () => {
  const { x, y } = layer(256);
  const f = fixture.session.makeCallable({ inputs: x, outputs: ops.sum(y), profile: true });
  const call = (batch) => expect(f(new Float32Array(batch * 256).fill(1))).toBe(batch * 256 * 128);
  call(200);
  const first = used();
  for (let batch = 1; batch <= 100; batch++) call(batch);
  const full = used();
  expect(full - first).toBeLessThan(256 * 256 * 4 * 2);
  for (let batch = 101; batch <= 200; batch++) call(batch);
  for (let batch = 1; batch <= 100; batch++) call(batch);
  expect(used() - full).toBeLessThan(2000);
  const { compilations } = f.profile;
  for (const batch of [80, 100, 50, 80]) call(batch);
  expect(f.profile.compilations).toBe(compilations);
});

test('dispose frees plans and packed weights', () => {
  const { x, y } = layer(256);
  const before = used();
  const f = fixture.session.makeCallable({ inputs: x, outputs: y });
  f(new Float32Array(256));
  expect(used() - before).toBeGreaterThan(256 * 256 * 4);
  f.dispose();
  expect(used() - before).toBeLessThan(2000);
});

test('running out of memory is a limit, and leaves the session usable', () => {
  const x = fixture.session.placeholder({ shape: [null] });
  const f = fixture.session.makeCallable({ inputs: x, outputs: ops.outer(x, x) });
  expectError('limit', () => f(new Float32Array(100_000)));
  expectError('limit', () => f(new Float32Array(23_169)), /memory/);
  expect(numbers(f([2]))).toEqual([4]);
});

test('a chain of 100,000 nodes builds, differentiates and runs', () => {
  const x = fixture.session.placeholder({ shape: [], dtype: 'float64' });
  let y = x;
  let [value, slope] = [0.5, 1];
  for (let i = 0; i < 50_000; i++) {
    y = ops.add(ops.sin(y), 1e-7);
    slope *= Math.cos(value);
    value = Math.sin(value) + 1e-7;
  }
  const [actual, gradient] = fixture.session.makeCallable({ inputs: x, outputs: [y, ops.gradients(y, x)] })(
    0.5,
  );
  expect(actual / value).toBeCloseTo(1, 9);
  expect(gradient / slope).toBeCloseTo(1, 9);
}, 120_000);
