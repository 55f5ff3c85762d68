// The options of `load`, and what a loaded model takes, shown on ONNX files.
const { nn, ops } = require('reflexarc');

const { failure, withSession } = require('./support.js');

const tools = withSession();
const { load, callableOf } = tools;

describe('inputs and outputs', () => {
  const chain = {
    weights: { before: { data: [1, 1] }, gain: { data: [2, 3] } },
    nodes: ['a = custom.Decode(x, before)', 'b = Mul(a, gain)', 'c = Neg(b)', 'y = custom.Encode(c)'],
  };

  test('cut the graph, and what lies outside need not be supported', async () => {
    const model = await load(chain, { inputs: ['a'], outputs: ['b', 'c'], inputSpec: { a: { shape: [2] } } });
    expect(model.inputSpec).toEqual({ a: { dtype: 'float32', shape: [2] } });
    expect([...model.namedVariables().keys()]).toEqual(['gain']);
    const { b, c } = tools.session.makeCallable(model)({ a: [1, 2] });
    expect([...b.data, ...c.data]).toEqual([2, 6, -2, -6]);
  });

  test('what is still needed must be supported', async () => {
    const error = await load(chain, { outputs: ['c'] }).catch((thrown) => thrown);
    expect(error).toEqual(failure('unsupported', /Decode/));
    expect(error.message).not.toMatch(/Encode/);
  });

  test.each(['inputs', 'outputs', 'inputSpec'])('an unknown name in %s is refused', async (option) => {
    const value = option === 'inputSpec' ? { nope: { shape: [1] } } : ['nope'];
    await expect(load(chain, { [option]: value })).rejects.toEqual(
      failure('structure', new RegExp(`${option}.*"nope".*x`)),
    );
  });

  test('inputSpec fixes a size, and cannot change a rank', async () => {
    const file = { inputs: { x: ['float32', 'B', 2] }, nodes: ['y = Neg(x)'] };
    expect((await load(file, { inputSpec: { x: { shape: [5, 2] } } })).outputSpec.y.shape).toEqual([5, 2]);
    await expect(load(file, { inputSpec: { x: { shape: [2] } } })).rejects.toEqual(failure('shape', /"x"/));
  });
});

describe("state: 'auto'", () => {
  /** Each state input is added to x, and given back under the matching output name. */
  const adding = (inputs, outputs, sizes = inputs.map(() => 2)) => ({
    inputs: {
      x: ['float32', 1],
      ...Object.fromEntries(inputs.map((name, at) => [name, ['float32', sizes[at]]])),
    },
    outputs: Object.fromEntries(['y', ...outputs].map((name) => [name, null])),
    nodes: [...outputs.map((name, at) => `${name} = Add(${inputs[at]}, x)`), `y = ReduceSum(${outputs[0]})`],
  });

  test.each(
    [
      [
        ['h_in', 'c_in'],
        ['h_out', 'c_out'],
      ],
      [
        ['h0', 'c0'],
        ['hn', 'cn'],
      ],
      [['state'], ['stateN']],
      [
        ['conv_cache', 'tra_cache'],
        ['conv_cache_out', 'tra_cache_out'],
      ],
      [
        ['past.0.key', 'past.1.key'],
        ['present.0.key', 'present.1.key'],
      ],
      [
        ['hidden', 'memory'],
        ['17', '18'],
        [2, 3],
      ],
    ].map(([inputs, outputs, sizes]) => [inputs, outputs, sizes]),
  )('pairs %j with %j', async (inputs, outputs, sizes) => {
    const act = await callableOf(adding(inputs, outputs, sizes), { state: 'auto' });
    expect(Object.keys(act.stateSpec ?? act.state).sort()).toEqual([...inputs].sort());
    expect([act([1]), act([1])].map(({ y }) => y.data[0])).toEqual([2, 4]);
  });

  test('lists the candidates where it is in doubt', async () => {
    await expect(load(adding(['h', 'c'], ['17', '18']), { state: 'auto' })).rejects.toEqual(
      failure('structure', /h: 17 or 18/),
    );
  });

  test('goes by shapes alone only where they are telling', async () => {
    const file = (...shape) => ({
      ...adding(['input_3'], ['stack']),
      inputs: { x: ['float32', 1], input_3: ['float32', ...shape] },
    });
    expect(Object.keys((await load(file(1, 2, 4), { state: 'auto' })).stateSpec)).toEqual(['input_3']);
    await expect(load(file(1, 4), { state: 'auto' })).rejects.toEqual(failure('structure', /input_3: stack/));
  });

  test('leaves the data alone, whatever it is called', async () => {
    const file = {
      inputs: { audio_in: ['float32', 2], h_in: ['float32', 2] },
      outputs: { audio_out: null, h_out: null },
      nodes: ['h_out = Add(audio_in, h_in)', 'audio_out = Neg(h_out)'],
    };
    expect(Object.keys((await load(file, { state: 'auto' })).stateSpec)).toEqual(['h_in']);
    expect((await load({ nodes: ['y = Neg(x)'] }, { state: 'auto' })).isRnn).toBe(false);
  });

  test.each(['auto', { h_in: 'h_out' }])('%j keeps its pairs when outputs are chosen', async (state) => {
    const file = adding(['h_in'], ['h_out']);
    file.nodes.push('inner = Neg(y)');
    const act = await callableOf(file, { state, outputs: ['inner'] });
    expect([act([1]), act([1])]).toEqual(
      [-2, -4].map((value) => ({ inner: expect.objectContaining({ data: Float32Array.of(value) }) })),
    );
  });
});

describe('an input of unknown rank', () => {
  const file = {
    inputs: { x: { dtype: 'float32' } },
    weights: { w: { shape: [3, 1], data: [1, 2, 3] } },
    nodes: ['y = MatMul(x, w)'],
  };

  test('takes its shape from each call', async () => {
    const model = await load(file);
    expect([model.inputSpec.x.shape, model.outputSpec.y.shape]).toEqual([null, null]);
    const act = tools.session.makeCallable(model);
    expect(act([1, 1, 1]).y).toMatchObject({ shape: [1, 1], data: Float32Array.of(6) });
    expect(act({ x: { shape: [3], data: [1, 0, 1] } }).y).toMatchObject({
      shape: [1],
      data: Float32Array.of(4),
    });
    expect(act([[[1, 0, 0]], [[0, 1, 0]]]).y).toMatchObject({
      shape: [2, 1, 1],
      data: Float32Array.of(1, 2),
    });
    expect(() => act([1, 1])).toThrow(failure('shape', /MatMul/));
  });

  test('has a gradient', async () => {
    const model = await load(file);
    const x = tools.session.placeholder({ shape: [null, 2, 3] });
    const [{ y }] = model.forward(x);
    expect(y.shape).toEqual([null, 2, 1]);
    const slope = tools.session.makeCallable({ inputs: x, outputs: ops.gradients(ops.sum(y), x) });
    expect([...slope(new Float32Array(6)).data]).toEqual([1, 2, 3, 1, 2, 3]);
  });
});

describe('an input with a default', () => {
  const file = {
    inputs: { x: ['float32', 2], gain: ['float32', 2] },
    weights: { gain: { data: [2, 3] } },
    nodes: ['y = Mul(x, gain)'],
  };

  test('may be fed by name, and is a variable otherwise', async () => {
    const model = await load(file);
    expect(Object.keys(model.inputSpec)).toEqual(['x']);
    const act = tools.session.makeCallable(model);
    expect([act([1, 1]), act({ x: [1, 1], gain: [5, 7] })].flatMap(({ y }) => [...y.data])).toEqual([
      2, 3, 5, 7,
    ]);
    model.namedVariables().get('gain').set([-1, 1]);
    expect([...act({ x: [1, 1] }).y.data]).toEqual([-1, 1]);
  });

  test('is left out of a batch', async () => {
    expect([...tools.session.makeCallable(nn.batched(await load(file)))({ x: [1, 1, 2, 2] }).y.data]).toEqual(
      [2, 3, 4, 6],
    );
  });
});

describe('16-bit data', () => {
  test('audio comes in as int16, is moved about, and goes out as int32', async () => {
    const act = await callableOf({
      inputs: { x: ['int16', 3] },
      outputs: { y: ['int16', 1, 3] },
      weights: { shape: { dtype: 'int64', data: [1, 3] }, gain: { data: [2] } },
      nodes: [
        'a = Reshape(x, shape)',
        ['b = Cast(a)', { to: 1 }],
        'c = Mul(b, gain)',
        ['y = Cast(c)', { to: 5 }],
      ],
    });
    expect(act(Int16Array.of(-300, 7, 20000)).y).toMatchObject({
      dtype: 'int32',
      data: Int32Array.from(Int16Array.of(-600, 14, 40000)),
    });
  });

  test('a bare Uint16Array is the bits of float16', async () => {
    const act = await callableOf({ inputs: { x: ['float16', 2] }, nodes: ['y = Neg(x)'] });
    for (let call = 0; call < 2; call++)
      expect([...act({ x: Uint16Array.of(0x3c00, 0xc100) }).y.data]).toEqual([-1, 2.5]);
  });
});
