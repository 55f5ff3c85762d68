const { createSession, nn, ops } = require('reflexarc');

const { expectError, numbers, useSession, valuesOf } = require('./support.js');

const fixture = useSession();
const newModule = (fields) => Object.assign(new nn.Module(fixture.session), fields);

test('fields, class fields, arrays and plain objects are tracked, as they are at each walk', () => {
  const { session } = fixture;
  class Model extends nn.Module {
    scale = this.session.variable(1);
    list = [7, { deep: session.variable(2) }];
    child = newModule({ w: session.variable(3) });
    other = new Date();
  }
  const model = new Model(session);
  expect(valuesOf(model)).toEqual({ scale: [1], 'list.1.deep': [2], 'child.w': [3] });
  model.list.push(session.variable(4));
  delete model.scale;
  model.child = null;
  expect(valuesOf(model)).toEqual({ 'list.1.deep': [2], 'list.2': [4] });
  expect(model.namedVariables().get('list.2')).toBe(model.list[2]);
});

test('a shared variable counts once, by its shortest path, and cycles are allowed', () => {
  const w = fixture.session.variable(1);
  const root = newModule({ child: newModule({ w }), tied: w });
  root.child.parent = root;
  expect(valuesOf(root)).toEqual({ tied: [1] });
});

test('a chain of 3,000 modules is walked', () => {
  let root = newModule({ w: fixture.session.variable(1) });
  for (let i = 0; i < 3000; i++) root = newModule({ n: root });
  expect([...root.namedVariables().keys()]).toEqual([`${'n.'.repeat(3000)}w`]);
});

test('names are unique within an object, and free across objects', () => {
  const [a, b] = [newModule({ taken: 1 }), newModule()];
  expect(a.addVariable('w')).toBe(a.w);
  for (const name of ['w', 'taken', 'namedVariables', 3]) expectError('structure', () => a.addVariable(name));
  const names = ['w', '', '/lead', 'toString', '__proto__'];
  for (const name of names) b.addVariable(name);
  expect([...b.namedVariables().keys()]).toEqual(names);
  expectError('structure', () => newModule({ 'a.w': b.w, a }).namedVariables(), /a\.w/);
});

test('default, constant and function initializers', () => {
  const module = newModule();
  const glorot = numbers(module.addVariable('glorot', { shape: [40, 60] }).get());
  const limit = Math.sqrt(6 / 100);
  expect(Math.max(...glorot) / limit).toBeCloseTo(1, 1);
  expect(Math.min(...glorot) / limit).toBeCloseTo(-1, 1);
  expect(module.addVariable('count', { dtype: 'int32' }).get()).toBe(0);
  const constant = module.addVariable('constant', {
    initializer: [1, 2],
    dtype: 'float64',
    trainable: false,
  });
  expect([constant.get().data, constant.trainable]).toEqual([Float64Array.of(1, 2), false]);
  expectError('structure', () => module.addVariable('both', { initializer: [1, 2], shape: [2] }));
  expect('both' in module).toBe(false);

  const initializer = jest.fn(() => [5, 6]);
  const lazy = module.addVariable('lazy', { shape: [2], initializer });
  const sum = fixture.session.makeCallable({ outputs: ops.sum(lazy) });
  expect(initializer).not.toHaveBeenCalled();
  expect([sum(), sum(), numbers(lazy.get())]).toEqual([11, 11, [5, 6]]);
  expect(initializer.mock.calls).toEqual([[[2], 'float32', expect.any(Number)]]);
  expectError('shape', () => module.addVariable('wrong', { shape: [3], initializer }).get(), /wrong/);
});

test('an initializer that throws fails the call with its own error, and is tried again', () => {
  const initializer = jest.fn(() => 4).mockImplementationOnce(() => JSON.parse('{'));
  const read = fixture.session.makeCallable({
    outputs: newModule().addVariable('w', { initializer }).read(),
  });
  expect(read).toThrow(/JSON/);
  expect(read()).toBe(4);
});

test('seeds are drawn at creation, so the order of reads does not matter', async () => {
  const valuesReading = async (order) => {
    const module = new nn.Module(await createSession({ seed: 3 }));
    module.addVariable('a', { shape: [2] });
    module.addVariable('b', { dtype: 'float64', initializer: (_shape, _dtype, seed) => seed });
    for (const name of order) module[name].get();
    return valuesOf(module);
  };
  expect(await valuesReading('ab')).toEqual(await valuesReading('ba'));
});

test('a getter changes the request, or gives a variable of its own', () => {
  const module = newModule();
  const getter = (options, next) => next({ ...options, shape: [options.name.length] });
  expect(module.addVariable('four', { shape: [1], getter }).shape).toEqual([4]);
  expect(module.addVariable('tied', { getter: () => module.four })).toBe(module.four);
  expectError('structure', () => module.addVariable('bad', { getter: () => 3 }), /getter/);
});

test('another session’s objects are refused', async () => {
  const other = await createSession();
  expectError('session', () => newModule({ w: other.variable(1) }).namedVariables());
  expectError('session', () => newModule({ list: [new nn.Module(other)] }).namedVariables());
});
