// User code runs in the middle of the library's work in many places. From each, it tries to disturb that work.
const fs = require('node:fs');
const path = require('node:path');
const { createSession, nn, ops, ReflexarcError, spec } = require('reflexarc');

const { expectError, numbers, useSession } = require('../core/support.js');

const fixture = useSession();
const growMemory = (session) => session.variable(0, { shape: [session.memory().heapBytes / 4] });

function adder(session) {
  const [a, b] = [0, 1].map(() => session.placeholder({ shape: [2] }));
  return session.makeCallable({ inputs: { a, b }, outputs: ops.add(a, b) });
}

/** Arguments for `adder` whose reading runs `disturb`. */
const ARGUMENTS = {
  'an entry': (disturb) => ({
    a: [1, 2],
    get b() {
      return (disturb(), [10, 20]);
    },
  }),
  'its data': (disturb) => ({
    a: [1, 2],
    b: {
      shape: [2],
      get data() {
        return (disturb(), Float32Array.of(10, 20));
      },
    },
  }),
  'an element': (disturb) => ({
    a: [1, 2],
    b: Object.defineProperty([10, 0], 1, { get: () => (disturb(), 20) }),
  }),
};

describe.each(Object.entries(ARGUMENTS))('a getter for %s of an argument', (_, argumentsWith) => {
  test.each([false, true])('cannot change the call (seen before: %s)', (isSeen) => {
    const { session } = fixture;
    const [add, other] = [adder(session), adder(session)];
    const hundreds = { a: [100, 100], b: [100, 100] };
    if (isSeen) add(hundreds);
    let grown;
    const grow = () => (grown ??= growMemory(session));
    expect(numbers(add(argumentsWith(grow)))).toEqual([11, 22]);
    expect(numbers(add(argumentsWith(() => other(hundreds))))).toEqual([11, 22]);
    for (const disturb of [() => add(hundreds), () => add.dispose(), () => add.reset()]) {
      expectError('structure', () => add(argumentsWith(disturb)), /during its own call/);
      expect(numbers(add(argumentsWith(() => expectError('structure', disturb))))).toEqual([11, 22]);
    }
    expectError('closed', () => add(argumentsWith(() => session.close())));
  });
});

test('a getter among the targets of into may grow memory', () => {
  const { session } = fixture;
  const data = new Float32Array(2);
  const out = {
    shape: [2],
    get data() {
      return (growMemory(session), data);
    },
  };
  adder(session).into(out, { a: [1, 2], b: [10, 20] });
  expect([...data]).toEqual([11, 22]);
});

test.each(['call', 'dispose', 'reset'])('an initializer cannot %s the callable being planned', (action) => {
  const module = new nn.Module(fixture.session);
  let isDisturbing = true;
  const initializer = () => (isDisturbing && (action === 'call' ? run(1) : run[action]()), 5);
  const x = fixture.session.placeholder({ shape: [] });
  const run = fixture.session.makeCallable({
    inputs: x,
    outputs: ops.add(x, module.addVariable('w', { initializer })),
  });
  expectError('structure', () => run(1), /during its own call/);
  isDisturbing = false;
  expect(run(2)).toBe(7);
});

const inputSpec = spec.tensor([2]);
const layerOf = (session) => {
  const layer = new nn.Linear(session, { inFeatures: 2, outFeatures: 1, bias: false });
  layer.weight.set([1, 2]);
  return layer;
};
const scalarOf = (session, value) => numbers(session.makeCallable({ outputs: value })())[0];

/** Each runs `disturb` from one place, and gives 11. `held` gets what the work under way is using. */
const PLACES = {
  'a traced function': (session, disturb) => session.trace((x) => (disturb(), ops.add(x, 1)))(10),
  'a branch': (session, disturb) =>
    scalarOf(
      session,
      ops.cond(
        ops.gt(session.variable(1), 0),
        () => (disturb(), 11),
        () => 0,
      ),
    ),
  after: (session, disturb) =>
    scalarOf(
      session,
      ops.after([session.variable(1).assign(2)], () => (disturb(), 11)),
    ),
  'the step of a scan': (session, disturb) =>
    scalarOf(
      session,
      ops.scan((sum, x) => (disturb(), [ops.add(sum, x), null]), 0, session.variable([5, 6]))[0],
    ),
  'the test of a whileLoop': (session, disturb) =>
    scalarOf(
      session,
      ops.whileLoop(
        (x) => (disturb(), ops.lt(x, 11)),
        (x) => ops.add(x, 5),
        session.variable(1),
      ),
    ),
  vmap: (session, disturb) =>
    scalarOf(session, ops.vmap((x) => (disturb(), ops.add(x, 1)))(session.variable([10]))),
  defaultUpdate: (session, disturb) =>
    session.variable(11, { defaultUpdate: (v) => (disturb(), ops.add(v, 1)) }).get(),
  'the getter of a variable': (session, disturb) =>
    new nn.Module(session)
      .addVariable('w', { initializer: 11, getter: (_, next) => (disturb(), next()) })
      .get(),
  'an initializer, while planning'(session, disturb, held) {
    const layer = layerOf(session);
    const shift = layer.addVariable('shift', { initializer: () => (disturb(), 6) });
    held.push(layer);
    return scalarOf(session, ops.add(layer.forward([[1, 2]]), shift));
  },
  forward(session, disturb, held) {
    const network = new nn.Sequential(session, {
      steps: [(x) => (disturb(), x), layerOf(session)],
      inputSpec,
    });
    held.push(network);
    return numbers(session.makeCallable(network)([3, 4]))[0];
  },
  'a constructor, while copying'(session, disturb, held) {
    class Fixed extends nn.Network {
      constructor(_, args) {
        super(session, args, { inputSpec });
        if (held.length > 0) disturb();
        this.layer = layerOf(session);
      }
      forward(x) {
        return [this.layer.forward(x), []];
      }
    }
    held.push(new Fixed(session, {}));
    return numbers(session.makeCallable(held[0].makeParallel(2))([3, 4]))[1];
  },
  async rename(session, disturb, held) {
    held.push(layerOf(session));
    const files = await session.save({ weight: session.variable([[11, 0]]) });
    await session.restore(held[0], files, { rename: (key) => (disturb(), key) });
    return held[0].weight.get().data[0];
  },
  async onProgress(session, disturb, held) {
    held.push(layerOf(session));
    await session.restore(held[0], await session.save({ weight: session.variable([[11, 0]]) }), {
      onProgress: disturb,
    });
    return held[0].weight.get().data[0];
  },
  async 'onProgress, while an add-on reads'(session, disturb) {
    const bytes = fs.readFileSync(path.join(__dirname, '../../fixtures/tensorflow/lite/policy.tflite'));
    async function* inTwo() {
      yield* [bytes.subarray(0, 900), bytes.subarray(900)];
    }
    const model = await session.load(inTwo(), { onProgress: ({ loaded }) => loaded > 900 && disturb() });
    return 7 + model.namedVariables().size;
  },
  'console.warn'(session, disturb) {
    const spy = jest.spyOn(console, 'warn').mockImplementation(disturb);
    try {
      const x = session.placeholder({ shape: [null, null] });
      return session.makeCallable({ inputs: x, outputs: ops.add(ops.mseLoss(x, [[0]]), 10) })([[1, 1]]);
    } finally {
      spy.mockRestore();
    }
  },
};

describe.each(Object.entries(PLACES))('from %s', (place, run) => {
  test('user code may use the session, and grow its memory', async () => {
    const { session } = fixture;
    const add = adder(session);
    let sum;
    const disturb = () => {
      if (sum) return;
      growMemory(session);
      sum = numbers(add({ a: [1, 2], b: [3, 4] }));
    };
    expect([await run(session, disturb, []), sum]).toEqual([11, [4, 6]]);
  });

  test('what it throws comes out as it is', async () => {
    const thrown = new Error('mine');
    const outcome = await (async () =>
      run(
        fixture.session,
        () => {
          throw thrown;
        },
        [],
      ))().catch((error) => error);
    expect(outcome).toBe(place === 'console.warn' ? 11 : thrown);
    expect(await run(fixture.session, () => {}, [])).toBe(11);
  });

  test.each(['closing the session', 'disposing what is in use'])(
    '%s gives the result or closed',
    async (action) => {
      const session = await createSession();
      const held = [];
      const disturb = () =>
        action === 'closing the session' ? session.close() : held.forEach((item) => item.dispose());
      const outcome = await (async () => run(session, disturb, held))().catch((error) => error);
      expect([11, 'closed']).toContain(outcome instanceof ReflexarcError ? outcome.code : outcome);
      session.close();
    },
  );
});

test('forward cannot ask for the outputSpec that it decides', () => {
  const { session } = fixture;
  const network = nn.wrap(session, (x) => (network.outputSpec, x), { inputSpec });
  expectError('structure', () => session.makeCallable(network), /outputSpec/);
  expectError('structure', () => network.outputSpec, /outputSpec/);
});

test('nesting past the stack is an error, and the session works on', () => {
  const { session } = fixture;
  const x = session.placeholder({ shape: [] });
  const chain = (depth) =>
    depth === 0
      ? x
      : ops.cond(
          ops.lt(x, 0),
          () => 0,
          () => chain(depth - 1),
        );
  for (const depth of [500, 100000]) expectError('limit', () => chain(depth), /too deep/);
  const rows = session.placeholder({ shape: [1] });
  const scans = (carry) => ops.scan((inner) => [scans(inner), null], carry, rows)[0];
  const loops = (carry) => ops.whileLoop((inner) => ops.gt(inner, 0), loops, carry);
  for (const loop of [scans, loops]) expectError('limit', () => loop(x), /too deep/);
  const endless = nn.wrap(session, (y) => outer.forward(y)[0], { inputSpec });
  const outer = new nn.Sequential(session, { steps: [endless] });
  expectError('limit', () => session.makeCallable(outer), /too deep/);
  expect(session.makeCallable({ inputs: x, outputs: chain(300) })(3)).toBe(3);
});
