const { createSession, nest, nn, ops, spec } = require('reflexarc');

const {
  expectClose,
  expectError,
  expectTensors,
  numbers,
  randomTensor,
  seeded,
  useSession,
  valuesOf,
} = require('./support.js');

const fixture = useSession();
const linear = (inFeatures, outFeatures) => new nn.Linear(fixture.session, { inFeatures, outFeatures });
const shapesOf = (values) => nest.map(({ shape }) => shape, values);

class Actor extends nn.Network {
  constructor(session, args) {
    super(session, args, { inputSpec: { obs: spec.tensor([8]) }, stateSpec: spec.tensor([args.hidden]) });
    this.gru = new nn.GRU(session, { inputSize: 8, hiddenSize: args.hidden });
    this.head = new nn.Linear(session, { inFeatures: args.hidden, outFeatures: 4 });
  }

  forward({ obs }, state) {
    const [y, next] = this.gru.forward(obs, state);
    return [{ action: this.head.forward(y) }, next];
  }
}

/** Gives the running total of each row. */
function accumulator() {
  const add = (x, total) => [ops.add(x, total), ops.add(x, total)];
  return nn.wrap(fixture.session, add, { inputSpec: spec.tensor([]), stateSpec: spec.tensor([]) });
}

describe('a subclass', () => {
  test('describes itself', () => {
    const actor = new Actor(fixture.session, { hidden: 5 });
    expect(actor).toMatchObject({
      name: 'Actor',
      inputSpec: { obs: spec.tensor([8]) },
      stateSpec: spec.tensor([5]),
      outputSpec: { action: spec.tensor([4]) },
      savedArgs: { hidden: 5 },
      isRnn: true,
      isDistributionOutput: false,
      hasBatchAxis: true,
    });
    expect(Object.keys(actor)).toEqual(['gru', 'head']);
  });

  test('keeps state as explicit calls carry it', () => {
    const { session } = fixture;
    const actor = new Actor(session, { hidden: 5 });
    const [managed, explicit] = [
      session.makeCallable(actor),
      session.makeCallable(actor, { state: 'explicit' }),
    ];
    const random = seeded(1);
    let state = spec.zeros(actor.stateSpec, 3);
    for (let step = 0; step < 3; step++) {
      const input = { obs: randomTensor(random, [3, 8]) };
      const [output, next] = explicit(input, state);
      expectTensors(managed(input), output);
      expectTensors(managed.state, (state = next));
    }
    expectError(
      'shape',
      () => explicit({ obs: randomTensor(random, [2, 8]) }, spec.zeros(actor.stateSpec, 1)),
      /batch/,
    );
  });

  test('may have private fields, and is held to its specs', () => {
    class Faulty extends nn.Network {
      #result;
      constructor(session, result) {
        super(session, {}, { inputSpec: spec.tensor([2]), stateSpec: spec.tensor([3]) });
        this.#result = result;
      }
      forward(x, state) {
        return this.#result(x, state);
      }
    }
    const compile = (result) => () => fixture.session.makeCallable(new Faulty(fixture.session, result));
    expectError(
      'structure',
      compile((x) => x),
      /Faulty.*\[output, nextState\]/,
    );
    expectError(
      'structure',
      compile((x) => [x, []]),
      /next state/,
    );
    expectError(
      'shape',
      compile((x) => [x, x]),
      /next state/,
    );
    expect(compile(() => JSON.parse('{'))).toThrow(/JSON/);
    expect(numbers(compile((x, state) => [x, state])()([1, 2]))).toEqual([1, 2]);
    const bare = new nn.Network(fixture.session, {}, { inputSpec: spec.tensor([]) });
    expectError('structure', () => bare.outputSpec, /forward/);
  });
});

test('each callable has state of its own, which reset clears by row', () => {
  const network = accumulator();
  const [act, other] = [0, 1].map(() => fixture.session.makeCallable(network));
  act([1, 2, 3]);
  act.reset([1]);
  expect(numbers(act([1, 2, 3]))).toEqual([2, 2, 6]);
  expect(numbers(other([5]))).toEqual([5]);
  expectError('shape', () => act([1, 2]));
  expectError('index', () => act.reset([3]));
  act.state = [10, 20, 30];
  expect(numbers(act([1, 1, 1]))).toEqual([11, 21, 31]);
  act.reset();
  expect(numbers(act([7]))).toEqual([7]);
});

describe('copy', () => {
  class Pair extends nn.Network {
    constructor(session, args) {
      super(session, args, { inputSpec: spec.tensor([2]) });
      [this.first, this.second] = args.parts;
    }
  }

  test('rebuilds with fresh weights and overrides', () => {
    const actor = new Actor(fixture.session, { hidden: 5, name: 'walker' });
    const twin = actor.copy({ hidden: undefined });
    expect(twin).toBeInstanceOf(Actor);
    expect(twin.savedArgs).toEqual(actor.savedArgs);
    expect(valuesOf(twin)['head.weight']).not.toEqual(valuesOf(actor)['head.weight']);
    expect(actor.copy({ hidden: 7 })).toMatchObject({ name: 'walker', stateSpec: spec.tensor([7]) });
    expect(linear(2, 3).copy({ outFeatures: 4 }).weight.shape).toEqual([4, 2]);
  });

  test('keeps a network that was passed twice tied, and shares a singleton', () => {
    const { session } = fixture;
    const [tied, single] = [linear(2, 2), linear(2, 2).singleton()];
    const pair = new Pair(session, { parts: [tied, tied] });
    const copied = new nn.Sequential(session, { steps: [pair, tied, single] }).copy();
    expect(copied[1]).not.toBe(tied);
    expect(copied[0].first).toBe(copied[1]);
    expect(copied[0].second).toBe(copied[1]);
    expect(copied[2]).toBe(single);
    expect(single.singleton(false).copy()).not.toBe(single);
  });

  test('savedArgs are not tracked, and do not follow the caller’s object', () => {
    const args = { parts: [], spare: linear(2, 2) };
    const pair = new Pair(fixture.session, args);
    args.parts.push(1);
    expect(pair.namedVariables().size).toBe(0);
    expect(pair.savedArgs.parts).toEqual([]);
  });
});

describe('containers', () => {
  test('Sequential has a slot of state for each step, or none', () => {
    const { session } = fixture;
    const gru = (inputSize, hiddenSize) => new nn.GRU(session, { inputSize, hiddenSize });
    const stack = new nn.Sequential(session, { steps: [linear(2, 4), gru(4, 8), gru(8, 12)] });
    expect(stack.stateSpec).toEqual([[], spec.tensor([8]), spec.tensor([12])]);
    const plain = new nn.Sequential(session, { steps: [linear(2, 4), ops.relu, 'tanh', linear(4, 1)] });
    expect(plain).toMatchObject({ stateSpec: [], isRnn: false, outputSpec: spec.tensor([1]) });
    expect([...plain.namedVariables().keys()]).toEqual(['0.weight', '0.bias', '3.weight', '3.bias']);
    expectError('structure', () => new nn.Sequential(session, { steps: [nn.Flatten] }), /class/);
  });

  test('Branch mirrors its members in output and state', () => {
    const { session } = fixture;
    const branch = new nn.Branch(session, { branches: { total: accumulator(), more: [ops.neg, 'relu'] } });
    expect(branch.stateSpec).toEqual({ total: spec.tensor([]), more: [[], []] });
    const act = session.makeCallable(branch);
    act([-2]);
    expect(nest.map(numbers, act([-3]))).toEqual({ total: [-5], more: [[3], [0]] });
    expect(Object.keys(session.makeCallable(branch, { pick: ['more'] })([1]))).toEqual(['more']);
    expectError('structure', () => session.makeCallable(branch, { pick: ['less'] }), /less/);
  });

  test('wrap takes a layer, a module or a function, and leaves a network alone', () => {
    const { session } = fixture;
    const layer = linear(2, 3);
    const wrapped = nn.wrap(session, layer);
    expect(wrapped.forward([[1, 2]])[1]).toEqual([]);
    expect([...wrapped.namedVariables()]).toEqual([...layer.namedVariables()]);
    expect(nn.wrap(session, wrapped, { inputSpec: spec.tensor([9]) })).toBe(wrapped);
    const module = Object.assign(new nn.Module(session), { scale: session.variable(3) });
    module.forward = (x) => ops.mul(x, module.scale);
    const scaled = nn.wrap(session, module, { inputSpec: spec.tensor([]) });
    expect(valuesOf(scaled)).toEqual({ scale: [3] });
    expect(numbers(session.makeCallable(scaled)([2]))).toEqual([6]);
    expectError('structure', () => session.makeCallable(nn.wrap(session, ops.relu)), /inputSpec/);
    expectError('structure', () => nn.wrap(session, 3));
  });

  test.each([[[]], [[6]], [[2, 3]], [[1, 3, 2]]])('BatchSquash runs the batch axes %j as one', (batch) => {
    const { session } = fixture;
    const network = new Actor(session, { hidden: 5 });
    const squashed = new nn.BatchSquash(session, { network, batchDims: batch.length });
    const obs = randomTensor(seeded(2), [...batch, 8]);
    const { action } = session.makeCallable(squashed)({ obs });
    expect(action.shape).toEqual([...batch, 4]);
    expectClose(action, numbers(session.makeCallable(network)({ obs: obs.data }).action));
    expect([...squashed.namedVariables()]).toEqual([...network.namedVariables()]);
  });

  test('BatchSquash keeps distributions, and refuses batch axes that differ', () => {
    const { session } = fixture;
    const body = ([loc, scale]) => new nn.Normal({ loc, scale });
    const network = nn.wrap(session, body, { inputSpec: [spec.tensor([]), spec.tensor([])] });
    const act = session.makeCallable(new nn.BatchSquash(session, { network }), { action: 'mode' });
    const grid = (...shape) => randomTensor(seeded(3), shape);
    expectTensors(act([grid(2, 3), grid(2, 3)]), grid(2, 3));
    expectError('shape', () => act([grid(2, 3), grid(3, 2)]));
    expectError('structure', () => new nn.BatchSquash(session, { network, batchDims: -1 }));
  });
});

describe('ready networks', () => {
  const inputSpec = {
    image: spec.tensor([1, 4, 4]),
    kind: spec.bounded([], 'int32', 1, 3),
    speed: spec.tensor([2]),
  };
  const encoding = { inputSpec, conv: [{ outChannels: 2, kernelSize: 3 }], hiddenSizes: [6] };
  const input = { image: randomTensor(seeded(4), [2, 1, 4, 4]), kind: [1, 3], speed: [1, 2, 3, 4] };
  const force = spec.bounded([2], 'float32', [0, 10], [1, 30]);
  const gear = spec.bounded([], 'int32', 5, 7);

  describe.each([undefined, 'lstm', { type: 'gru', hiddenSize: 6 }])('with rnn %j', (rnn) => {
    test.each([
      ['Encoder', {}, [2, rnn === 'lstm' ? 100 : 6]],
      ['Actor', { actionSpec: { force } }, { force: [2, 2] }],
      [
        'ActorDistribution',
        { actionSpec: [force, gear] },
        [
          { loc: [2, 2], scale: [2, 2] },
          { logits: [2, 3], min: [2] },
        ],
      ],
      ['Critic', { actionSpec: force }, [2]],
      ['Value', {}, [2]],
      ['Q', { actionSpec: gear }, [2, 3]],
    ])('%s has the shapes of its specs', (kind, args, shapes) => {
      const network = new nn[kind](fixture.session, { ...encoding, ...args, rnn });
      const act = fixture.session.makeCallable(network);
      const given = kind === 'Critic' ? [input, [0, 10, 1, 20]] : input;
      const [once, twice] = [act(given), act(given)];
      expect(shapesOf(once)).toEqual(shapes);
      expect(network.isRnn).toBe(rnn !== undefined);
      expect(JSON.stringify(nest.map(numbers, once)) !== JSON.stringify(nest.map(numbers, twice))).toBe(
        network.isRnn,
      );
    });
  });

  test('an encoder joins its leaves in the order of flatten, bounded integers as one-hot', () => {
    const { kind, speed } = inputSpec;
    const encode = fixture.session.makeCallable(
      new nn.Encoder(fixture.session, { inputSpec: { speed, kind } }),
    );
    expect(numbers(encode({ speed: [8, 9], kind: [3] }))).toEqual([0, 0, 1, 8, 9]);
  });

  test('actions start at the middle of their bounds, and end at the bounds', () => {
    const actor = new nn.Actor(fixture.session, { ...encoding, actionSpec: force });
    const act = fixture.session.makeCallable(actor);
    expectClose(act(input), [0.5, 20, 0.5, 20], 0.02);
    actor.head.bias.set([-50, 50]);
    expect(numbers(act(input))).toEqual([0, 30, 0, 30]);
  });

  test.each(['squashedNormal', 'beta'])('%s and discrete samples fill their bounds', (distribution) => {
    const gears = spec.bounded([2], 'int32', [5, 0], [7, 1]);
    const args = { inputSpec: spec.tensor([]), actionSpec: { force, gears }, distribution };
    const act = fixture.session.makeCallable(new nn.ActorDistribution(fixture.session, args), {
      action: 'sample',
    });
    const drawn = act(new Float32Array(200));
    const column = (tensor, index) => numbers(tensor).filter((_, i) => i % 2 === index);
    expect(drawn.gears.dtype).toBe('int32');
    expect([0, 1].map((index) => new Set(column(drawn.gears, index)))).toEqual([
      new Set([5, 6, 7]),
      new Set([0, 1]),
    ]);
    expect(new Set(column(drawn.force, 1).map((x) => Math.floor(x / 5)))).toEqual(new Set([2, 3, 4, 5]));
  });

  test('first values are those of ALF', () => {
    const { session } = fixture;
    const first = (kind, args) =>
      session.makeCallable(new nn[kind](session, { inputSpec: spec.tensor([]), ...args }))([0]);
    expectClose(first('Q', { actionSpec: gear }), [-0.2, -0.2, -0.2]);
    expectClose(first('ActorDistribution', { actionSpec: force }).scale, [Math.LN2, Math.LN2]);
    expectClose(
      first('ActorDistribution', { actionSpec: force, distribution: 'beta' }).concentration0,
      [1, 1],
    );
    expectError('dtype', () => first('Actor', { actionSpec: gear }));
  });
});

test('networks belong to their session', async () => {
  const other = await createSession();
  const layer = linear(2, 2);
  expectError('session', () => other.makeCallable(layer));
  expectError('session', () => new nn.Sequential(other, { steps: [layer] }));
  expectError('session', () => new nn.Linear({ inFeatures: 2, outFeatures: 2 }));
  expectError('structure', () => other.makeCallable(new nn.Module(other)), /nn\.wrap/);
  other.close();
  expectError('closed', () => new nn.Module(other));
});

test('a constant that two networks use outlives the first', () => {
  const { session } = fixture;
  const six = ops.mul(2, 3);
  const scaler = () => nn.wrap(session, (x) => ops.mul(x, six), { inputSpec: spec.tensor([1]) });
  const first = scaler();
  session.makeCallable(first);
  first.dispose();
  expect(numbers(session.makeCallable(scaler())([2]))).toEqual([12]);
});

test('dispose frees what a network made, and nothing that it shares', () => {
  const { session } = fixture;
  const used = () => session.memory().usedBytes;
  const shared = linear(8, 8);
  const start = used();
  const actor = new Actor(session, { hidden: 300 });
  const outer = new nn.Sequential(session, { steps: [actor, ({ action }) => action] });
  const ensemble = outer.makeParallel(2);
  actor.shared = shared;
  const holder = Object.assign(new nn.Module(session), { head: actor.head });
  const act = session.makeCallable(ensemble);
  const before = numbers(session.makeCallable(holder.head)(new Float32Array(300)));
  act({ obs: new Float32Array(8) });
  expect(used() - start).toBeGreaterThan(2e6);
  for (const network of [ensemble, outer, actor, actor]) network.dispose();
  expect(act({ obs: new Float32Array(8) }).shape).toEqual([1, 2, 4]);
  act.dispose();
  expect(used() - start).toBeLessThan(2e5);
  expectError('closed', () => session.makeCallable(actor));
  expect(shared.weight.get().shape).toEqual([8, 8]);
  expect(numbers(holder.head.bias.get())).toEqual(before);
});
