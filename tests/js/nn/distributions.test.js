const { createSession, nest, nn, ops, spec } = require('reflexarc');

const {
  expectClose,
  expectError,
  expectTensors,
  fixtureCases,
  numbers,
  useSession,
} = require('./support.js');

const fixture = useSession();
const DRAWS = 20000;

const evaluate = (outputs, session = fixture.session) => session.makeCallable({ outputs })();
const repeated = (value) => Array(DRAWS).fill(value);
const draw = (kind, parameters) => numbers(evaluate(new nn[kind](fixture.session, parameters).sample()));

/** Within four standard errors. */
function expectShare(samples, belongs, probability) {
  const error = Math.abs(samples.filter(belongs).length / DRAWS - probability);
  expect(error).toBeLessThanOrEqual(4 * Math.sqrt((probability * (1 - probability)) / DRAWS));
}

test.each(Object.entries(fixtureCases('torch-distributions.json')))('%s agrees with PyTorch', (_, item) => {
  const distribution = new nn[item.kind](fixture.session, item.parameters);
  const ask = (method) => [method, distribution[method](item.x)];
  expectTensors(evaluate(Object.fromEntries(Object.keys(item.results).map(ask))), item.results);
});

test('classes are drawn at their frequencies, and a masked one never', () => {
  const probabilities = [0.1, 0, 0.6, 0.3];
  const samples = draw('Categorical', { logits: repeated(probabilities.map((p) => Math.log(p) - 50)) });
  probabilities.forEach((probability, index) => expectShare(samples, (x) => x === index, probability));
});

test('normal samples, plain and squashed, follow the normal distribution function', () => {
  const plain = draw('Normal', { loc: repeated(1), scale: 2 });
  const squashed = draw('SquashedNormal', { loc: repeated(1), scale: 2, min: 0, max: 6 });
  for (const [z, probability] of [
    [-2, 0.02275],
    [-0.5, 0.30854],
    [0, 0.5],
    [1, 0.84134],
  ]) {
    expectShare(plain, (x) => x < 1 + 2 * z, probability);
    expectShare(squashed, (x) => x < 3 + 3 * Math.tanh(1 + 2 * z), probability);
  }
  expectShare(squashed, (x) => x >= 0 && x <= 6, 1);
});

test.each([
  [2, 2, (x) => x * x * (3 - 2 * x)],
  [1, 5, (x) => 1 - (1 - x) ** 5],
  [0.5, 0.5, (x) => (2 / Math.PI) * Math.asin(Math.sqrt(x))],
])('Beta(%d, %d) samples follow its distribution function', (a, b, below) => {
  const samples = draw('Beta', { concentration1: repeated(a), concentration0: b, min: -1, max: 1 });
  for (const unit of [0.05, 0.3, 0.5, 0.8]) expectShare(samples, (x) => x < 2 * unit - 1, below(unit));
});

test('a seed repeats the draws, which differ from call to call', async () => {
  const twoDraws = async (seed) => {
    const session = await createSession({ seed });
    const next = session.makeCallable({ outputs: new nn.Normal(session, { loc: 0, scale: 1 }).sample() });
    return [next(), next()];
  };
  const draws = await twoDraws(7);
  expect(await twoDraws(7)).toEqual(draws);
  expect(new Set([...draws, ...(await twoDraws(8))]).size).toBe(4);
});

test('gradients pass through a sample, and stay finite beside masked logits', () => {
  const { session } = fixture;
  const [loc, scale, logits] = [
    session.variable(1),
    session.variable(2),
    session.variable([0, -Infinity, 0]),
  ];
  const sample = new nn.Normal({ loc, scale }).sample();
  const [drawn, slopes] = evaluate([sample, ops.gradients(sample, [loc, scale])]);
  expectClose({ data: slopes }, [1, (drawn - 1) / 2]);
  const choice = new nn.Categorical({ logits });
  expectClose(evaluate(ops.gradients(ops.add(choice.logProb(0), choice.entropy()), logits)), [0.5, 0, -0.5]);
});

test('a network gives parameters, modes or samples', () => {
  const { session } = fixture;
  const body = (x) => ({
    move: new nn.Normal({ loc: x, scale: 0.5 }),
    pick: new nn.Categorical({ logits: x }),
  });
  const network = nn.wrap(session, body, { inputSpec: spec.tensor([2]) });
  const two = spec.tensor([2]);
  expect(network.isDistributionOutput).toBe(true);
  expect(network.outputSpec).toEqual({ move: { loc: two, scale: two }, pick: { logits: two } });
  const run = (options) => nest.map(numbers, session.makeCallable(network, options)([-3, -1]));
  expect(run()).toEqual({ move: { loc: [-3, -1], scale: [0.5, 0.5] }, pick: { logits: [-3, -1] } });
  expect(run({ action: 'mode' })).toEqual({ move: [-3, -1], pick: [1] });
  expect(run({ action: 'sample', pick: ['move'] }).move).not.toEqual([-3, -1]);

  const [inner] = new nn.Sequential(session, { steps: [network] }).forward([[0, 1]]);
  expect(inner.pick).toBeInstanceOf(nn.Categorical);
  expect(nest.flatten(inner)).toEqual([inner.move, inner.pick]);
  const mixed = nn.wrap(session, (x) => [body(x), x], { inputSpec: two });
  expect(mixed.isDistributionOutput).toBe(false);
});

test('misuse is named', () => {
  const { session } = fixture;
  expectError('session', () => new nn.Normal({ loc: 0, scale: 1 }), /session/);
  expectError('structure', () => new nn.Normal(session, { loc: 0 }), /scale/);
  expectError('unsupported', () => new nn.SquashedNormal(session, { loc: 0, scale: 1 }).entropy());
  for (const outside of [2, -1]) {
    expectError('index', () => evaluate(new nn.Categorical(session, { logits: [0, 0] }).logProb(outside)));
  }
});
