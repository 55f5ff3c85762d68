const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const threads = require('node:worker_threads');

const { createSession, nn, ops } = require('reflexarc');

const { noise } = require('./compiled/support.js');
const { onnxFile } = require('./support/onnx-writer.js');

const DIST = path.join(__dirname, '../../dist');
const describeCores = os.availableParallelism() > 1 ? describe : describe.skip;

/** Callables of each kind of large step, with an argument for a batch size. */
function workloads(session) {
  const define = (shape, build) => {
    const x = session.placeholder({ shape: [null, ...shape] });
    const f = session.makeCallable({ inputs: x, outputs: build(x) });
    return (rows) =>
      f(
        noise(
          shape.reduce((a, b) => a * b, rows),
          rows,
        ),
      );
  };
  const linear = (inFeatures, outFeatures) => new nn.Linear(session, { inFeatures, outFeatures });
  const conv = (inChannels, kernelSize, more) =>
    new nn.Conv2d(session, { inChannels, outChannels: 32, kernelSize, padding: 1, ...more });
  return [
    define([130], (x) => linear(700, 33).forward(ops.relu(linear(130, 700).forward(x)))),
    define([3, 21, 19], (x) => conv(32, 3).forward(ops.relu(conv(3, 5, { stride: 2 }).forward(x)))),
    define([32, 17, 17], (x) => ops.maxPool2d(conv(32, 3, { groups: 32 }).forward(x), 2)),
    define([4, 45, 16], (x) => ops.matmul(ops.softmax(ops.matmul(x, ops.transpose(x, -1, -2)), -1), x)),
    define([5000], (x) => ops.sum(ops.tanh(ops.mul(ops.exp(x), ops.sin(x))), 1)),
  ];
}

/** Runs `action`, and gives the workers that it started. */
async function watchingWorkers(action) {
  const { Worker } = threads;
  const started = [];
  threads.Worker = class extends Worker {
    constructor(...args) {
      super(...args);
      started.push(this);
    }
  };
  try {
    return [await action(), started];
  } finally {
    threads.Worker = Worker;
  }
}

test('the default is one thread, and a count must be a positive integer', async () => {
  const [session, started] = await watchingWorkers(() => createSession());
  expect([session.threads, started]).toEqual([1, []]);
  session.close();
  for (const count of [0, -1, 1.5, '2', Infinity]) {
    await expect(createSession({ threads: count })).rejects.toMatchObject({ code: 'structure' });
  }
});

test('a module that is compiled already cannot share its memory', async () => {
  const wasm = new WebAssembly.Module(fs.readFileSync(path.join(DIST, 'reflexarc.wasm')));
  const session = await createSession({ wasm, threads: 2 });
  expect(session.threads).toBe(1);
  session.close();
});

describeCores('two threads', () => {
  let alone, shared, workers;
  beforeEach(async () => {
    alone = await createSession({ seed: 1 });
    [shared, workers] = await watchingWorkers(() => createSession({ seed: 1, threads: 2 }));
  });
  afterEach(() => [alone, shared].forEach((session) => session.close()));

  const expectSameBits = (got, wanted) =>
    expect(Buffer.from(got.data.buffer).equals(Buffer.from(wanted.data.buffer))).toBe(true);

  test('give the bits of one at every batch size, while memory grows', async () => {
    expect(shared.threads).toBe(2);
    const [wanted, got] = [workloads(alone), workloads(shared)];
    const offers = jest.spyOn(Atomics, 'notify');
    for (const rows of [1, 2, 3, 13, 64, 5, 150])
      got.forEach((f, i) => expectSameBits(f(rows), wanted[i](rows)));
    expect(offers).toHaveBeenCalled();
    offers.mockRestore();
  });

  test.each([64, 101])('share the %i columns of a few rows, of floats and of bytes', async (columns) => {
    const depth = 7001;
    const levels = (dtype, ...shape) => {
      const count = shape.reduce((a, b) => a * b, 1);
      return {
        dtype,
        shape,
        data: Array.from(noise(count, count), (x) => Math.floor(100 * Math.abs(x)) % 100),
      };
    };
    const reals = (...shape) => ({ shape, data: Array.from(noise(shape.reduce((a, b) => a * b))) });
    const weights = {
      ...{ w: reals(depth, columns), bias: reals(columns), scales: reals(columns) },
      ...{ v: levels('int8', depth, columns), zeros: levels('int8', columns) },
    };
    const nodes = [
      ...['p = MatMul(x, w)', 'b = Add(p, bias)', 't = Tanh(b)', 'q, s, z = DynamicQuantizeLinear(x)'],
      ...[
        'i = MatMulInteger(q, v, z, zeros)',
        ['f = Cast(i)', { to: 1 }],
        'm = Mul(f, scales)',
        'y = Add(m, t)',
      ],
    ];
    const file = onnxFile({ inputs: { x: ['float32', 'rows', depth] }, weights, nodes });
    const [wanted, got] = await Promise.all(
      [alone, shared].map(async (session) => session.makeCallable(await session.load(file))),
    );
    for (const rows of [1, 2, 3, 8, 9, 21]) {
      const x = noise(rows * depth, rows).map((value) => value / 50);
      const offers = jest.spyOn(Atomics, 'notify');
      expectSameBits(got({ x }).y, wanted({ x }).y);
      expect(offers.mock.calls.length).toBeGreaterThanOrEqual(2);
      offers.mockRestore();
    }
  });

  test('leave a small step to one', () => {
    const x = shared.placeholder({ shape: [1, 64] });
    const layer = new nn.Linear(shared, { inFeatures: 64, outFeatures: 64 });
    const offers = jest.spyOn(Atomics, 'notify');
    shared.makeCallable({ inputs: x, outputs: layer.forward(x) })(noise(64));
    expect(offers).not.toHaveBeenCalled();
    offers.mockRestore();
  });

  test('load, save and compile as one does, and give out no shared memory', async () => {
    const [network, same] = await Promise.all(
      [shared, alone].map((session) => session.load(path.join(__dirname, '../fixtures/sb3/ppo-cnn.zip'))),
    );
    const saved = await shared.save(network);
    expect(saved).toEqual(await alone.save(same));
    expect(await shared.compile(shared.makeCallable(network))).toEqual(
      await alone.compile(alone.makeCallable(same)),
    );
    const arrays = [
      ...Object.values(saved),
      shared.variable(noise(99)).get().data,
      workloads(shared)[0](9).data,
    ];
    expect(arrays.map(({ buffer }) => buffer[Symbol.toStringTag])).toEqual(arrays.map(() => 'ArrayBuffer'));
  });

  test('go on when the worker has died', async () => {
    const [[wanted], [got]] = [workloads(alone), workloads(shared)];
    await workers[0].terminate();
    expectSameBits(got(64), wanted(64));
  });

  test('go on alone when the worker dies holding a part', async () => {
    const [[wanted], [got]] = [workloads(alone), workloads(shared)];
    await workers[0].terminate();
    const TAKEN = 2;
    let now = 1;
    const spies = [
      jest.spyOn(Atomics, 'notify').mockImplementationOnce((words, at) => (words[at] = TAKEN)),
      jest.spyOn(Date, 'now').mockImplementation(() => (now += 1000)),
    ];
    const result = got(64);
    spies.forEach((spy) => spy.mockRestore());
    expectSameBits(result, wanted(64));
    expect(shared.threads).toBe(1);
  });

  test('end at close', async () => {
    const exited = new Promise((resolve) => workers[0].on('exit', resolve));
    shared.close();
    await exited;
    expect(workers[0].threadId).toBe(-1);
  });

  test('sleep when idle, and do not keep Node alive', () => {
    const script = `require('./index.cjs').createSession({ threads: 2 }).then(async (session) => {
      const pause = () => new Promise((resolve) => setTimeout(resolve, 300));
      await pause();
      const before = process.cpuUsage();
      await pause();
      console.log(JSON.stringify([session.threads, process.cpuUsage(before).user < 100_000]));
    })`;
    expect(
      JSON.parse(execFileSync(process.execPath, ['-e', script], { cwd: DIST, timeout: 50_000 })),
    ).toEqual([2, true]);
  });
});
