// The command line, from the packed tarball.
const { execFile } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { createSession } = require('reflexarc');
const { load } = require('reflexarc/run');

const { listener, pendulum } = require('../fixtures/demo/expected.json');
const { onnxFile } = require('../js/support/onnx-writer.js');
const { createApp, root, shell } = require('./install.js');

jest.setTimeout(120_000);

let app, session;
const inApp = (name) => path.join(app, name);
const fixture = (name) => path.join(root, 'tests/fixtures', name);
const closeTo = (values) => [...values].map((value) => expect.closeTo(value, 5));

beforeAll(async () => {
  app = createApp();
  fs.cpSync(fixture('cli'), app, { recursive: true });
  fs.copyFileSync(fixture('demo/listener.onnx'), inApp('listener.onnx'));
  fs.copyFileSync(fixture('sb3/ppo-normalized.zip'), inApp('agent.zip'));
  fs.copyFileSync(fixture('sb3/ppo-normalized.pkl'), inApp('vecnormalize.pkl'));
  fs.copyFileSync(path.join(root, 'demo/public/policies/quadruped.onnx'), inApp('quadruped.onnx'));
  await shell(root, 'npm', ['pack', '--ignore-scripts', '--pack-destination', app]);
  const tarball = fs.readdirSync(app).find((file) => file.endsWith('.tgz'));
  await shell(app, 'npm', ['install', '--offline', `./${tarball}`], { REFLEXARC_CACHE: '/dev/null' });
  session = await createSession();
});
afterAll(() => fs.rmSync(app, { recursive: true, force: true }));

function spawn(program, args, input = '') {
  return new Promise((resolve) => {
    const child = execFile(program, args, { cwd: app }, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
    child.stdin.on('error', () => {}).end(input);
  });
}

/** The words of `line` are split at spaces, and those of `rest` are not. */
const cli = (line, ...rest) => spawn(inApp('node_modules/.bin/reflexarc'), [...line.split(' '), ...rest]);

async function facts(line, ...rest) {
  const { code, stdout, stderr } = await cli(line, ...rest, '--json');
  if (code > 1) throw new Error(stdout + stderr);
  return { code, ...JSON.parse(stdout) };
}

test('npx finds it, and it knows its version and its commands', async () => {
  const { version } = require('../../package.json');
  expect(await shell(app, 'npx', ['--offline', 'reflexarc', '--version'])).toBe(`${version}\n`);
  expect(await cli('--help')).toMatchObject({ code: 0, stdout: expect.stringMatching(/inspect[^]*bench/) });
});

test.each(['inspect', 'run', 'check', 'compile', 'bench'])(
  'the docs have every option of %s',
  async (command) => {
    const page = fs.readFileSync(inApp('node_modules/reflexarc/docs/command-line.md'), 'utf8');
    const options = (await cli(`${command} --help`)).stdout.match(/--[a-z-]+/g);
    expect(options).toContain('--json');
    expect(options.filter((option) => !page.includes(option))).toEqual([]);
  },
);

describe.each(['README.md', 'docs/command-line.md', 'docs/debugging.md'])('%s', (page) => {
  const blocks = [...fs.readFileSync(path.join(root, page), 'utf8').matchAll(/^```console\n([^]*?)^```/gm)];
  const examples = blocks.flatMap(([, block]) => block.split(/^\$ npx reflexarc /m).slice(1));

  // Figures vary with the machine, and have tests of their own. A line of `...` stands for any lines.
  const withoutFigures = (text) =>
    text
      .replace(/-?\d[\d.,]*(e-?\d+)?( [µm]s)?/g, 'N')
      .replace(/ +/g, ' ')
      .replace(/^ /gm, '')
      .trim();

  test.each(examples.map((example) => example.split(/\n([^]*)/)))('%s', async (line, shown) => {
    const { code, stdout } = await spawn('sh', ['-c', `node_modules/.bin/reflexarc ${line}`]);
    expect(code).toBe(shown.includes('differs') ? 1 : 0);
    const escaped = withoutFigures(shown).replace(/[^\w\s]/g, '\\$&');
    if (shown)
      expect(withoutFigures(stdout)).toMatch(new RegExp(`^${escaped.replaceAll('\\.\\.\\.', '[^]*')}$`));
  });
});

test.each([
  ['train policy.onnx', 2, /"train" is not a command/],
  ['constructor', 2, /not a command/],
  ['inspect', 2, /one FILE/],
  ['inspect policy.onnx --fast', 2, /--fast/],
  ['run policy.onnx', 2, /--input is needed/],
  ['run policy.onnx -i episodes.npz -o out.csv', 2, /\.json or \.npz/],
  ['check policy.onnx --against reference.npz --atol tight', 2, /--atol takes a number/],
  ['compile policy.onnx -o out.wasm --weights int4', 2, /float16/],
  ['bench listener.onnx --state state=stateN --input {"sr":8000}', 2, /--shape input=/],
  ['bench listener.onnx --state state=stateN --shape input=1,8', 2, /"sr"/],
  ['inspect absent.onnx', 3, /absent\.onnx/],
  ['inspect make.py', 3, /make\.py/],
  ['run pendulum.onnx -i {"obs":[1,2]}', 3, /obs/],
  ['run pendulum.onnx -i {"obs":', 3, /not JSON/],
  ['run pendulum.onnx -i [1,0,0] -o absent/out.json', 3, /absent/],
  ['check pendulum.onnx --against agent.npz', 3, /mlp_extractor[^]*torque/],
  ['check policy.onnx --against episodes.npz --skip action', 3, /nothing to compare/],
])('%s exits with %i', async (line, code, cause) => {
  expect(await cli(line)).toEqual({ code, stdout: '', stderr: expect.stringMatching(cause) });
});

describe('inspect', () => {
  test('gives the ports and the likely state of a model', async () => {
    expect(await facts('inspect policy.onnx')).toMatchObject({
      format: 'ONNX',
      inputs: [{ name: 'h_in', dtype: 'float32', shape: [null, 8] }, { name: 'obs' }],
      likelyState: { h_in: 'h_out' },
    });
    expect(await facts('inspect policy.onnx --state auto')).toMatchObject({ state: [{ name: 'h_in' }] });
  });

  test('lists the tensors of a checkpoint', async () => {
    expect((await facts('inspect episodes.npz')).tensors[0]).toEqual({
      name: 'obs',
      dtype: 'float64',
      shape: [6, 3],
    });
  });

  test('lists all that is unsupported, and lets no name steer the terminal', async () => {
    const text = fs.readFileSync(inApp('policy.onnx'), 'latin1');
    fs.writeFileSync(
      inApp('odd.onnx'),
      text.replaceAll('Tanh', 'Tusk').replaceAll('Gemm', '\x1b[2J'),
      'latin1',
    );
    const { code, stdout } = await cli('inspect odd.onnx --json');
    expect([code, JSON.parse(stdout).error.code]).toEqual([3, 'unsupported']);
    const { stderr } = await cli('inspect odd.onnx');
    expect([stderr.includes('Tusk'), stderr.includes('[2J'), stderr.includes('\x1b')]).toEqual([
      true,
      true,
      false,
    ]);
  });
});

describe('run', () => {
  test('takes JSON from the line, a file or standard input', async () => {
    const json = JSON.stringify({ obs: pendulum.obs });
    fs.writeFileSync(inApp('obs.json'), json);
    const runs = [
      cli('run pendulum.onnx -i', JSON.stringify(pendulum.obs)),
      cli('run pendulum.onnx -i obs.json'),
      spawn(inApp('node_modules/.bin/reflexarc'), ['run', 'pendulum.onnx', '-i', '-'], json),
    ];
    for (const { stdout } of await Promise.all(runs))
      expect(JSON.parse(stdout).torque).toEqual([closeTo([pendulum.torque])]);
    expect((await facts('run pendulum.onnx --pick value -i [NaN,0,0]')).value).toEqual([['NaN']]);
  });

  test('carries state through a list of calls', async () => {
    const call = { input: [listener.input], sr: listener.sr, action_masks: [1, 1] };
    const { stdout } = await cli('run listener.onnx --state auto -i', JSON.stringify([call, call, call]));
    expect(JSON.parse(stdout).map(({ output }) => output[0])).toEqual(listener.outputs.map(closeTo));
  });

  test('reads and writes npz', async () => {
    await cli('run agent.zip --normalize vecnormalize.pkl -i agent.npz --steps -o actions.npz');
    const [got, expected] = await Promise.all(
      ['actions.npz', 'agent.npz'].map((file) => session.readCheckpoint(inApp(file))),
    );
    expect(got.get('action').shape).toEqual(expected.get('action').shape);
    expect([...got.get('action').data]).toEqual(closeTo(expected.get('action').data));
  });
});

describe('check', () => {
  test.each([
    'policy.onnx --against reference.npz',
    'policy.onnx --against reference.npz --state h_in=h_out',
    'policy.onnx --against episodes.npz',
    'agent.zip --against agent.npz --normalize vecnormalize.pkl',
    'stale.onnx --against reference.npz --atol 1',
  ])('%s agrees', async (line) => {
    expect(await facts(`check ${line}`)).toMatchObject({ code: 0, agrees: true });
  });

  test('names the first step, inner value and element that differ', async () => {
    expect(await facts('check stale.onnx --against reference.npz')).toMatchObject({
      code: 1,
      step: 1,
      first: { name: '/memory/Gemm_output_0', wrong: 1, worst: { at: [0, 5] } },
      after: '/encoder/Gemm_output_0',
      outputs: [{ name: 'h_out' }, { name: 'action' }],
    });
  });

  test.each([
    ['agent.zip --against agent.npz', 0, 'mlp_extractor.policy_net.0'],
    ['policy.onnx --against episodes.npz --skip episode_start', 3, 'action'],
  ])('%s differs at step %i, in %s', async (line, step, name) => {
    expect(await facts(`check ${line}`)).toMatchObject({ code: 1, step, first: { name } });
  });

  /** Any file of tensors serves as a recording. */
  async function record(file, arrays) {
    const variables = Object.entries(arrays).map(([name, data]) => [
      name,
      session.variable(data, { shape: [1, data.length] }),
    ]);
    fs.writeFileSync(inApp(file), Object.values(await session.save(Object.fromEntries(variables)))[0]);
  }

  test('a lone input needs no name, integers agree within --atol, and other names are left out', async () => {
    const model = inApp('negate.onnx');
    fs.writeFileSync(model, onnxFile({ inputs: { x: ['int32', 1, 2] }, nodes: ['y = Neg(x)'] }));
    const [input, y] = [Int32Array.of(100, -40), Int32Array.of(-101, 40)];
    await record('off.safetensors', { input, y, z: y });
    for (const [atol, code] of [
      [0.5, 1],
      [1, 0],
    ])
      expect(await facts(`check --against off.safetensors --atol ${atol}`, model)).toMatchObject({
        code,
        leftOut: ['z'],
      });
    await record('misspelt.safetensors', { input, yy: y });
    expect(await cli('check --against misspelt.safetensors', model)).toMatchObject({
      code: 3,
      stderr: expect.stringMatching(/"yy"/),
    });
  });
});

describe('compile', () => {
  test('writes a file that runs, and declarations that catch a wrong name', async () => {
    const { bytes, errors } = await facts('compile pendulum.onnx -o pendulum.wasm --pick torque');
    expect([bytes, errors]).toEqual([fs.statSync(inApp('pendulum.wasm')).size, []]);
    const policy = await load(inApp('pendulum.wasm'));
    expect([...policy({ obs: pendulum.obs }).torque.data]).toEqual(closeTo([pendulum.torque]));

    const use = `import { load } from 'reflexarc/run';
      import type { Input, Model, Output } from './pendulum.js';
      const policy: Model = await load<Input, Output>('/pendulum.wasm');
      export const torque: Float32Array = policy({ obs: [1, 0, 0] }).torque.data;
      // @ts-expect-error
      policy({ ob: [1, 0, 0] });
      // @ts-expect-error
      policy({ obs: [1, 0, 0] }).value;`;
    fs.writeFileSync(inApp('use.mts'), use);
    const options = '--noEmit --strict --module nodenext --target es2022 use.mts'.split(' ');
    await shell(app, process.execPath, [path.join(root, 'node_modules/.bin/tsc'), ...options]);
  });

  test('keeps the state, and the shapes that it is given', async () => {
    await facts('compile listener.onnx -o listener.wasm --state auto --shape input=1,5 -i {"sr":8000}');
    const listen = await load(inApp('listener.wasm'));
    const call = { input: [listener.input], sr: listener.sr, action_masks: [1, 1] };
    expect(listener.outputs.map(() => [...listen(call).output.data])).toEqual(listener.outputs.map(closeTo));
  });

  test('reports the error that smaller weights bring', async () => {
    const obs = Array.from({ length: 100 }, (_, i) => Math.sin(i));
    const { bytes, errors } = await facts(
      'compile quadruped.onnx -o small.wasm --weights int8 -i',
      JSON.stringify(obs),
    );
    const whole = await facts('compile quadruped.onnx -o whole.wasm');
    expect(whole.bytes - bytes).toBeGreaterThan(0.7 * fs.statSync(inApp('quadruped.onnx')).size);
    const acts = [
      await load(inApp('small.wasm')),
      session.makeCallable(await session.load(inApp('quadruped.onnx'))),
    ];
    const [small, exact] = acts.map((act) => act({ obs }).action.data);
    const error = Math.max(...small.map((value, i) => Math.abs(value - exact[i])));
    expect(error).toBeGreaterThan(1e-4);
    expect(errors).toMatchObject([{ name: 'action', largestError: expect.closeTo(error, 4) }]);
  });

  test('leaves declarations that are not its own', async () => {
    fs.writeFileSync(inApp('mine.d.ts'), 'export {};');
    expect((await cli('compile pendulum.onnx -o mine.wasm')).code).toBe(3);
    expect([fs.readFileSync(inApp('mine.d.ts'), 'utf8'), fs.existsSync(inApp('mine.wasm'))]).toEqual([
      'export {};',
      false,
    ]);
  });
});

test('bench shares the time of a call among its steps', async () => {
  const { microseconds, steps } = await facts('bench quadruped.onnx --seconds 0.05 --batch 7');
  expect(microseconds.median).toBeGreaterThanOrEqual(microseconds.fastest);
  expect(steps.reduce((sum, { share }) => sum + share, 0)).toBeCloseTo(1, 6);
  expect(steps.map(({ shape }) => shape)).toContainEqual([7, 12]);
});
