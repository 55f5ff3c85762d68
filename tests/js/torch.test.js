const fs = require('node:fs');
const path = require('node:path');
const { nest, nn, ops, spec } = require('reflexarc');
const { loadSync } = require('reflexarc/run');

const { expectClose, expectError, expectRejection, numbers, useSession } = require('./nn/support.js');

const fixture = useSession();
const folder = path.join(__dirname, '../fixtures/torch/files');

/** The script writes what is not finite as text. */
function caseOf(name) {
  const revive = (key, value) =>
    key === 'data' ? value.map((x) => Number(String(x).replace('inf', 'Infinity'))) : value;
  return JSON.parse(fs.readFileSync(path.join(folder, `${name}.json`), 'utf8'), revive);
}

const fileOf = (name, form) =>
  path.join(folder, `${name}-${form}.${/exported|decomposed/.test(form) ? 'pt2' : 'pt'}`);
const load = (name, form, options) => fixture.session.load(fileOf(name, form), options);
const argumentsOf = (step) =>
  nest.map(({ shape, data }) => (shape.length ? { shape, data } : data[0]), step.input);

/** Lists every leaf that differs, so that one run shows all of them. */
function expectOutput(actual, expected) {
  expect(nest.paths(actual)).toEqual(nest.paths(expected));
  const wanted = nest.flatten(expected);
  const faults = nest.flatten(actual).flatMap((got, at) => {
    const { dtype, shape, data } = wanted[at];
    const isClose = (x, i) =>
      Object.is(x, data[i]) || Math.abs(x - data[i]) <= 3e-5 * (1 + Math.abs(data[i]));
    const hasType = shape.length
      ? got.dtype === dtype && String(got.shape) === String(shape)
      : typeof got !== 'object';
    return hasType && numbers(got).every(isClose)
      ? []
      : [
          `${nest.paths(actual)[at]}: ${got.dtype}[${got.shape}] ${numbers(got)} is not ${dtype}[${shape}] ${data}`,
        ];
  });
  expect(faults).toEqual([]);
}

const cases = fs
  .readdirSync(folder)
  .filter((file) => file.endsWith('.json') && !file.startsWith('Untranslatable'))
  .map((file) => path.basename(file, '.json'))
  .flatMap((name) => caseOf(name).forms.map((form) => [name, form]));

test.each(cases)('%s, %s, gives what PyTorch does, and again after a reset', async (name, form) => {
  // No file says that an index is an integer, and this one is first used in arithmetic.
  const model = await load(
    name,
    form,
    (name === 'Indexing' && { inputSpec: { at: spec.tensor([null, 2], 'int64') } }) || undefined,
  );
  const act = fixture.session.makeCallable(model);
  for (let episode = 0; episode < 2; episode++, act.reset()) {
    for (const step of caseOf(name).steps) expectOutput(act(argumentsOf(step)).output, step.output);
  }
});

describe.each(['traced', 'scripted', 'exported', 'decomposed'])('a %s policy', (form) => {
  const { steps, gradients, restored, hidden } = caseOf('Policy');
  const { obs } = argumentsOf(steps[0]);

  test('has the variables of its state_dict, and their gradients', async () => {
    const model = await load('Policy', form);
    const variables = model.namedVariables();
    expect([...variables.keys()].sort()).toEqual([...Object.keys(gradients), 'mean'].sort());
    const [{ output }] = model.forward({ obs: ops.tensor(obs, { session: fixture.session }) });
    const found = ops.gradients(ops.sum(ops.square(output)), model);
    expect(found.has(variables.get('mean'))).toBe(false);
    for (const [key, { data }] of Object.entries(gradients))
      expectClose(fixture.session.makeCallable({ outputs: found.get(variables.get(key)) })(), data);
  });

  test('restores from a state_dict, and from its own kind of file', async () => {
    const model = await load('Policy', form);
    const act = fixture.session.makeCallable(model);
    (await fixture.session.restore(model, path.join(folder, 'Policy-other-weights.pth'))).assertConsumed();
    expectClose(act({ obs }).output, restored.data);
    (await fixture.session.restore(model, fileOf('Policy', form))).assertConsumed();
    expectClose(act({ obs }).output, steps[0].output.data);
  });

  test('is cut at a submodule', async () => {
    const front = fixture.session.makeCallable(await load('Policy', form, { outputs: ['actor.2'] }));
    expectClose(front({ obs })['actor.2'], hidden.data);
    const back = fixture.session.makeCallable(await load('Policy', form, { inputs: ['actor.2'] }));
    expectClose(back({ 'actor.2': hidden }).output, steps[0].output.data);
  });

  test('batches, with a state for each agent', async () => {
    const memory = caseOf('Memory').steps;
    const model = await load('Memory', form, { inputSpec: { obs: spec.tensor([1, 3]) } });
    const act = fixture.session.makeCallable(nn.batched(model));
    const both = (a, b) => act({ obs: [...memory[a].input.obs.data, ...memory[b].input.obs.data] }).output;
    expectClose(both(0, 0), [...memory[0].output.data, ...memory[0].output.data]);
    act.reset([1]);
    expectClose(both(1, 0), [...memory[1].output.data, ...memory[0].output.data]);
  });
});

test('a frozen module restores from its own file', async () => {
  const model = await load('Policy', 'frozen');
  expect(model.namedVariables().size).toBe(7);
  (await fixture.session.restore(model, fileOf('Policy', 'frozen'))).assertExistingObjectsMatched();
});

test('tied weights are one variable', async () => {
  for (const form of caseOf('Tied').forms) expect((await load('Tied', form)).namedVariables().size).toBe(1);
});

test('an input of any rank takes flat data as one row', async () => {
  const model = await load('Policy', 'scripted');
  expect(model.inputSpec).toEqual({ obs: { dtype: 'float32', shape: null } });
  expect(model.metadata).toEqual({ note: 'Policy' });
  expect(fixture.session.makeCallable(model)([1, 2, 3, 4]).output.shape).toEqual([1, 2]);
});

test('state is what the code reads and writes, under its own names', async () => {
  expect(Object.keys((await load('Memory', 'exported')).stateSpec)).toEqual(['calls', 'hidden', 'history']);
  expect(Object.keys((await load('Attributes', 'scripted')).stateSpec)).not.toContain('unread');
});

test('state that starts empty can be read, written and given another batch size', async () => {
  const { steps } = caseOf('Attributes');
  const model = await load('Attributes', 'scripted');
  const [act, other] = [0, 1].map(() => fixture.session.makeCallable(model));
  act.prepare(argumentsOf(steps[0]));
  act(argumentsOf(steps[0]));
  other.state = act.state;
  expectOutput(other(argumentsOf(steps[1])).output, steps[1].output);
  const smooth = fixture.session.makeCallable(await load('Smoother', 'scripted'));
  smooth([[2], [4]]);
  expectError('shape', () => smooth([[[1]]]), /state\.mean/);
  expect(numbers(smooth([[0], [0]]).output)).toEqual([1, 2]);
  smooth.reset();
  expect(numbers(smooth([[6]]).output)).toEqual([6]);
});

test.each([
  ['Attributes', 'scripted'],
  ['Memory', 'exported'],
])('%s, %s, compiles', async (name, form) => {
  const { steps } = caseOf(name);
  const act = fixture.session.makeCallable(await load(name, form));
  const compiled = loadSync(await fixture.session.compile(act, { examples: [argumentsOf(steps[0])] }));
  for (const step of steps) expectOutput(compiled(argumentsOf(step)).output, step.output);
});

test('an argument with a default may be given', async () => {
  const act = fixture.session.makeCallable(await load('Containers', 'scripted'));
  const given = argumentsOf(caseOf('Containers').steps[0]);
  const actionOf = (more) => numbers(act({ ...given, ...more }).output[0][0]);
  expectClose(
    { data: actionOf({ shift: 1.5 }) },
    actionOf({}).map((x) => x - 1),
  );
  expectClose(
    { data: actionOf({ mask: [2, 2] }) },
    actionOf({}).map((x) => x * 2),
  );
});

test.each(['scripted', 'exported'])('all that is unsupported in a %s file is named at once', (form) =>
  expectRejection(
    'unsupported',
    load('Untranslatable', form),
    /linalg_inv.*lgamma.*avg_pool2d with divisor_override/,
  ),
);

test("the model's own checks fail a call, and leave it usable", async () => {
  const act = fixture.session.makeCallable(await load('Checked', 'scripted'));
  expectError('shape', () => act([[1, 2, 3]]), /expected 2 features, got 3 in \[1, 3\]/);
  expectError('shape', () => act([[1, NaN]]), /x holds NaN/);
  expectError('unsupported', () => act([[[1, 2]]]), /lgamma/);
  expect(numbers(act([[1, 2]]).output)).toEqual([2, 4]);
});

test('another method is a signature, and may draw random numbers', async () => {
  await expectRejection('structure', load('Checked', 'scripted', { signature: 'act' }), /forward.*sample/);
  const act = fixture.session.makeCallable(await load('Checked', 'scripted', { signature: 'sample' }));
  const [normal, dropped, classes, ...others] = act(Array.from({ length: 20000 }, () => [3, 1])).output.map(
    numbers,
  );
  const mean = (data) => data.reduce((sum, x) => sum + x) / data.length;
  expect(mean(normal)).toBeCloseTo(1, 1);
  expect(mean(normal.map((x) => (x - 1) ** 2)) / 4).toBeCloseTo(1, 1);
  expect(mean(dropped.map((x) => Number(x === 0)))).toBeCloseTo(0.25, 1.3);
  expectClose({ data: others.map(mean) }, [3.5, 0.5, 2], 0.01);
  expect(mean(classes)).toBeCloseTo(0.25, 1.3);
});
