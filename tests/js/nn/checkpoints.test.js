const path = require('node:path');
const { nn, ops, optim } = require('reflexarc');

const { onnxFile } = require('../support/onnx-writer.js');
const { expectError, expectRejection, fixturePath, numbers, useSession, valuesOf } = require('./support.js');

const fixture = useSession();

/** A module with a variable for each number or array, and a module for each object. */
function tree(fields) {
  const module = new nn.Module(fixture.session);
  for (const [name, value] of Object.entries(fields)) {
    module[name] = value.constructor === Object ? tree(value) : fixture.session.variable(value);
  }
  return module;
}

const saved = (fields, format) => fixture.session.save(tree(fields), { format });
const restore = (...args) => fixture.session.restore(...args);

/** A stream of one file that stops before its last byte, until `finish()`. */
function stalled(files) {
  const [bytes] = Object.values(files);
  let finish;
  const finished = new Promise((resolve) => (finish = resolve));
  async function* chunks() {
    yield bytes.subarray(0, -1);
    await finished;
    yield bytes.subarray(-1);
  }
  return { stream: chunks(), finish };
}

const nextTask = () => new Promise((resolve) => setImmediate(resolve));

describe.each(['safetensors', 'tensorflow'])('%s', (format) => {
  test('odd names, shared variables and cycles come back', async () => {
    const build = (value) => {
      const root = tree({ 'a/b.c': value, '/': [value], '': value + 1, 'd/_S__': { é: value + 2 } });
      root.list = [root['/'], root, { 'x y': fixture.session.variable(BigInt(value)) }];
      return root;
    };
    const [source, target] = [build(5), build(0)];
    (await restore(target, await fixture.session.save(source, { format }))).assertConsumed();
    expect(valuesOf(target)).toEqual(valuesOf(source));
  });

  test('a misfit changes no variable, and names the nearest keys', async () => {
    const file = await saved({ a: 1, head: { weight: [1, 2] } }, format);
    for (const [head, message] of [
      [{ weight: [[0, 0]] }, /head\.weight.*\[1, 2\].*\[2\]/],
      [{ weights: [0, 0] }, /head\.weights.*nearest stored keys: "head\.weight"/],
      [{ weight: Int32Array.of(0, 0) }, /int32.*float32/],
    ]) {
      const target = tree({ a: 0, head });
      await expectRejection('mismatch', restore(target, file), message);
      expect(target.a.get()).toBe(0);
    }
  });

  test('a cut file changes no variable', async () => {
    const files = await saved({ a: 1, b: [2, 3] }, format);
    const name = Object.keys(files).find((key) => !key.endsWith('.index') && key !== 'checkpoint');
    const target = tree({ a: 0, b: [0, 0] });
    await expectRejection('truncated', restore(target, { ...files, [name]: files[name].subarray(0, -1) }));
    expect(valuesOf(target)).toEqual({ a: [0], b: [0, 0] });
  });

  test('the status lists paths, and its assertions look at the objects as they are', async () => {
    const target = tree({ a: 0, extra: 7 });
    const status = await restore(target, await saved({ a: 1, b: 2 }, format), { allowMissing: true });
    expect(status).toMatchObject({ restored: ['a'], unused: ['b'], missing: ['extra'] });
    expectError('mismatch', () => status.assertExistingObjectsMatched(), /extra/);
    delete target.extra;
    status.assertExistingObjectsMatched();
    expectError('mismatch', () => status.assertConsumed(), /\bb\b/);
    target.addVariable('b');
    expect(status.assertConsumed()).toMatchObject({ restored: ['a', 'b'], unused: [], missing: [] });
  });

  test('prefix picks a sub-tree, rename maps paths, and floats convert', async () => {
    const file = await saved({ actor: { 'w/1': 1 }, actor_target: { 'w/1': 2 } }, format);
    for (const prefix of ['actor', 'actor.']) {
      const target = tree({ 'w/1': 0 });
      (await restore(target, file, { prefix })).assertConsumed();
      expect(valuesOf(target)).toEqual({ 'w/1': [1] });
    }
    const w = fixture.session.variable(0, { dtype: 'float64' });
    await restore({ w }, file, { rename: (stored) => (stored === 'actor_target.w/1' ? 'w' : null) });
    expect(w.get()).toBe(2);
  });

  test('waiting values reach variables and sub-trees, whose initializers never run', async () => {
    const { session } = fixture;
    const root = tree({});
    const status = await restore(
      root,
      await saved({ a: 1, child: { b: 2, c: 3 }, list: { 0: 4, 1: 5 } }, format),
    );
    const initializer = jest.fn();
    expect(root.addVariable('a', { initializer }).get()).toBe(1);
    const child = tree({});
    child.addVariable('b', { initializer });
    root.child = child;
    child.c = session.variable(0);
    expect([child.b.get(), child.c.get()]).toEqual([2, 3]);
    root.list = [];
    root.list.push(session.variable(0));
    expect(session.makeCallable({ outputs: root.list[0].read() })()).toBe(4);
    root.list.push(session.variable(0));
    expect(valuesOf(root)['list.1']).toEqual([5]);
    status.assertConsumed();
    expect(initializer).not.toHaveBeenCalled();
    root.a = session.variable(9);
    expect(valuesOf(root).a).toEqual([9]);
  });

  test('a late misfit fails its assignment, and the value goes on waiting', async () => {
    const root = tree({});
    await restore(root, await saved({ child: { a: 1, b: [2, 3] } }, format));
    const wrong = tree({ a: 0, b: 0 });
    expectError('mismatch', () => (root.child = wrong), /child\.b/);
    expect([root.child, wrong.a.get()]).toEqual([undefined, 0]);
    root.child = tree({ a: 0, b: [0, 0] });
    expect(valuesOf(root.child)).toEqual({ a: [1], b: [2, 3] });
  });

  test.each([
    ['defer: false', (root, file) => restore(root, file, { defer: false })],
    ['discardUnused', async (root, file) => (await restore(root, file)).discardUnused()],
    [
      'the next restore',
      async (root, file) => [await restore(root, file), await restore(root, await saved({ a: 1 }))],
    ],
  ])('%s frees the values that no variable took', async (_, run) => {
    const file = await saved({ a: 1, big: new Float32Array(2 ** 18).fill(1) }, format);
    const root = tree({ a: 0 });
    const before = fixture.session.memory().usedBytes;
    await run(root, file);
    expect(fixture.session.memory().usedBytes - before).toBeLessThan(2 ** 17);
    expect([
      root.a.get(),
      root.addVariable('big', { shape: [2 ** 18], initializer: () => new Float32Array(2 ** 18) }).get()
        .data[0],
    ]).toEqual([1, 0]);
  });

  test('the file that the first release saved still opens', async () => {
    const { session } = fixture;
    const model = new nn.Sequential(session, {
      steps: [new nn.Linear(session, { inFeatures: 2, outFeatures: 1 })],
    });
    const optimizer = new optim.Adam(session);
    optimizer.updates(ops.sum(model.forward([[3, -4]])[0]));
    const root = Object.assign(tree({ 'a/b.c': [0n, 0n], flag: false }), { model, optimizer });
    const file = fixturePath(
      path.join('saved-1', format === 'tensorflow' ? 'model.index' : 'model.safetensors'),
    );
    (await restore(root, file)).assertConsumed();
    const near = (...values) => values.map((value) => expect.closeTo(value, 6));
    expect(valuesOf(root)).toEqual({
      'a/b.c': [-1, 2 ** 40],
      flag: [1],
      'model.0.weight': near(0.5, 2.5),
      'model.0.bias': near(-0.25),
      'model.0.weight.OPTIMIZER_SLOT.optimizer.m': near(0.3, -0.4),
      'model.0.weight.OPTIMIZER_SLOT.optimizer.v': near(0.009, 0.016),
      'model.0.weight.OPTIMIZER_SLOT.optimizer.step': [1],
      'model.0.bias.OPTIMIZER_SLOT.optimizer.m': near(0.1),
      'model.0.bias.OPTIMIZER_SLOT.optimizer.v': near(0.001),
      'model.0.bias.OPTIMIZER_SLOT.optimizer.step': [1],
    });
  });
});

test('TensorFlow keys are escaped, and its graph finds a shared variable by any path', async () => {
  const { session } = fixture;
  const source = tree({ 'a/b.c': 1 });
  source.deep = { alias: source['a/b.c'] };
  const files = await session.save(source, { format: 'tensorflow' });
  expect([...(await session.readCheckpoint(files)).keys()]).toContain('a.Sb..c/.ATTRIBUTES/VARIABLE_VALUE');
  const target = tree({ deep: { alias: 0 } });
  (await restore(target, files)).assertConsumed();
  expect(target.deep.alias.get()).toBe(1);
});

test('the wrappers of DataParallel and torch.compile are seen through', async () => {
  const target = tree({ net: { w: 0 } });
  (await restore(target, await saved({ module: { net: { _orig_mod: { w: 4 } } } }))).assertConsumed();
  expect(target.net.w.get()).toBe(4);
});

test('weights swap mid-episode: each call is wholly old or new, state is kept, and nothing recompiles', async () => {
  const { session } = fixture;
  class Counter extends nn.Network {
    forward(x, total) {
      const next = ops.add(total, this.second.forward(this.first.forward(x)));
      return [next, next];
    }
  }
  const one = { shape: [1], dtype: 'float32' };
  const network = new Counter(session, {}, { inputSpec: one, stateSpec: one });
  for (const name of ['first', 'second']) {
    network[name] = new nn.Linear(session, { inFeatures: 1, outFeatures: 1, bias: false });
    network[name].weight.set([1]);
  }
  const act = session.makeCallable(network, { profile: true });
  const { stream, finish } = stalled(await saved({ first: { weight: [[2]] }, second: { weight: [[5]] } }));
  const restoring = restore(network, stream);
  const totals = [];
  for (let step = 0; step < 3; step++) {
    await nextTask();
    totals.push(...numbers(act([1])));
  }
  finish();
  await restoring;
  expect([...totals, ...numbers(act([1]))]).toEqual([1, 2, 3, 13]);
  expect(act.profile.compilations).toBe(1);
});

test('a loaded model takes the weights of another export, or of a save', async () => {
  const { session } = fixture;
  const exported = (...data) =>
    onnxFile({ nodes: ['y = Mul(x, name)'], weights: { name: { shape: [2], data } } });
  const model = await session.load(exported(1, 2));
  const act = session.makeCallable(model);
  const first = await session.save(model);
  await restore(model, exported(3, 4));
  expect(numbers(act({ x: [1, 1] }).y)).toEqual([3, 4]);
  await restore(model, first);
  expect(numbers(act({ x: [1, 1] }).y)).toEqual([1, 2]);
});

describe('overlapping restores', () => {
  test.each([
    [0, 1],
    [1, 0],
  ])('the later one wins, when they arrive in the order %i, %i', async (...order) => {
    const root = tree({ child: { w: 0 } });
    const files = [stalled(await saved({ child: { w: 1 } })), stalled(await saved({ w: 2 }))];
    const earlier = expectRejection('aborted', restore(root, files[0].stream));
    const later = restore(root.child, files[1].stream);
    for (const index of order) {
      await nextTask();
      files[index].finish();
    }
    await Promise.all([earlier, later]);
    expect(root.child.w.get()).toBe(2);
  });

  test('an overtaken one rejects, even if its stream has stalled', async () => {
    const root = tree({ w: 0 });
    const earlier = expectRejection('aborted', restore(root, new ReadableStream()), /later restore/);
    await nextTask();
    await restore(root, await saved({ w: 2 }));
    await earlier;
    expect(root.w.get()).toBe(2);
  });

  test('those of separate variables both succeed', async () => {
    const root = tree({ a: { w: 0 }, b: { w: 0 } });
    const files = [await saved({ w: 1 }), await saved({ w: 2 })];
    await Promise.all([restore(root.a, files[0]), restore(root.b, files[1])]);
    expect(valuesOf(root)).toEqual({ 'a.w': [1], 'b.w': [2] });
  });

  test('of two waiting values the later wins', async () => {
    const root = tree({ child: {} });
    await restore(root.child, await saved({ w: 1 }));
    await restore(root, await saved({ child: { w: 2 } }));
    expect(root.child.addVariable('w').get()).toBe(2);
  });
});

test('misuse rejects, and changes nothing', async () => {
  const { session } = fixture;
  const [root, file] = [tree({ w: 0 }), await saved({ w: 1 })];
  await expectRejection('structure', restore('model.safetensors', root), /root/);
  await expectRejection('structure', restore(root, file, { strict: false }), /strict/);
  await expectRejection('structure', restore(root, file, { rename: () => 3 }), /rename/);
  await expect(restore(root, file, { rename: JSON.parse })).rejects.toThrow(/JSON/);
  await expectRejection('aborted', restore(root, file, { signal: AbortSignal.abort() }));
  await expectRejection('structure', session.save(root, { format: 'pickle' }), /pickle/);
  expect(root.w.get()).toBe(0);
  const { stream, finish } = stalled(file);
  const closing = expectRejection('closed', restore(root, stream));
  await nextTask();
  session.close();
  finish();
  await closing;
});
