// The demo's report on a visitor's files.
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { createSession, nest } = require('reflexarc');
const { load } = require('reflexarc/run');

const { cartpole, listener, pendulum } = require('../../fixtures/demo/expected.json');
const { describeChromium, describeFirefox, evaluateInFirefox, root } = require('../support.js');
const { BASE, DESKTOP, policies, site, useVisitor } = require('./visitor.js');

const fixture = (name) => path.join(root, 'tests/fixtures', name);
const madeUp = (name, buffer) => ({ name, mimeType: 'application/octet-stream', buffer });
const printed = (values) => values.map((value) => value.toPrecision(5)).join(', ');

function safetensors(names) {
  const entries = names.map((name, i) => [name, { dtype: 'U8', shape: [1], data_offsets: [i, i + 1] }]);
  const header = Buffer.from(JSON.stringify(Object.fromEntries(entries)));
  const length = Buffer.from(BigUint64Array.of(BigInt(header.length)).buffer);
  return Buffer.concat([length, header, Buffer.alloc(names.length, 7)]);
}

describeChromium('your own file', () => {
  const visitor = useVisitor();
  const { text, untilText } = visitor;
  const part = (title) => `#own .report:not([inert]) .part:has(h4:text-is("${title}"))`;
  const field = (name) => `#own .report:not([inert]) fieldset[name=${name}]`;
  const HEADING = '#own .report:not([inert]) .heading';
  const pick = (files) => page.setInputFiles('#own input.files', files);
  const click = (label) => page.click(`#own button:text-is("${label}")`);
  let page;
  beforeEach(async () => {
    page = await visitor.open('#own', { ...DESKTOP, reducedMotion: 'reduce' });
  });

  /** Runs the code that the page shows, on a site that serves this folder. */
  async function runCode(folder) {
    const code = (await text(`${part('Code')} pre`))
      .replace(/^import .*/, '')
      .replaceAll("'/", () => `'${folder}/`);
    return new Function('createSession', `return (async () => { ${code}\nreturn result; })()`)(createSession);
  }

  test('a model shows its specs, metadata, tensors, profile and code, and runs on edited inputs', async () => {
    await click('pendulum.onnx');
    expect(await text(part('Inputs and outputs'))).toMatch(/obs.*float32.*\[\?, 3\]/);
    expect(await text(part('Metadata'))).toContain('PPO (Stable-Baselines3)');
    expect(await text(part('Summary'))).toMatch(/Gemm[^]*Weights/);
    expect(await text(part('Tensors'))).toContain('policy.action_net.weight');
    await page.fill('#own textarea', `tensor([[${pendulum.obs.join(', ')}]], dtype=torch.float32)`);
    await click('Run');
    expect(await text(part('Result'))).toContain(printed([pendulum.torque]));
    expect(await page.locator(`${part('Profile')} tbody tr`).count()).toBeGreaterThan(1);
    expect((await runCode(policies)).torque.data[0]).toBeCloseTo(pendulum.torque, 5);

    await page.fill('#own textarea', '0,5 1');
    await untilText('#own .problem', 'holds 3 values, but there are 2, read with decimal commas');
  });

  test('a recurrent model asks for what it cannot guess, carries its state, and gives code that runs', async () => {
    await pick(fixture('demo/listener.onnx'));
    expect(await text(`${field('input')} .problem`)).toContain('leaves a size free');
    expect(await text(`${field('sr')} .problem`)).toContain('give it a value');
    expect(await page.locator('#own .error:visible').count()).toBe(0);
    await page.fill(`${field('input')} textarea`, '1 2 3 4 5');
    expect(await text(`${field('input')} .remark`)).toBe('Read as [1, 5].');
    await page.fill(`${field('sr')} textarea`, String(listener.sr));
    await page.selectOption('#own select[name=state]', '');
    await page.locator(field('state')).waitFor();
    await page.selectOption('#own select[name=state]', 'stateN');
    await page.locator('#own .report:not([inert]) .steps').waitFor();
    await click('Random inputs');
    expect(await page.inputValue(`${field('sr')} textarea`)).toBe('8000');
    expect(await page.inputValue(`${field('action_masks')} textarea`)).toBe('1');

    await page.fill(`${field('input')} textarea`, listener.input.join(' ').replaceAll('.', ','));
    for (const output of listener.outputs.slice(0, 2)) {
      await click('Run');
      expect(await text(part('Result'))).toContain(printed(output));
    }
    await click('Reset state');
    await page.fill('#own input[type=number]', '3');
    await click('Run');
    expect(await text(part('Result'))).toContain(printed(listener.outputs[2]));
    expect(await text('#own .steps')).toBe('3');
    expect((await runCode(fixture('demo'))).output.data[0]).toBeCloseTo(listener.outputs[0][0], 5);

    const [download] = await Promise.all([page.waitForEvent('download'), click('Download compiled')]);
    const compiled = await load(await download.path());
    const inputs = { input: [listener.input], sr: listener.sr, action_masks: [1, 1] };
    for (const [first] of listener.outputs) expect(compiled(inputs).output.data[0]).toBeCloseTo(first, 5);
  });

  test("a recurrent agent's first step is the first, after loading and after a reset", async () => {
    const session = await createSession();
    const act = session.makeCallable(await session.load(fixture('sb3/recurrent.zip')));
    const first = printed([...act({ obs: [1, 2, 3] }).action.data]);
    await pick(fixture('sb3/recurrent.zip'));
    await page.fill('#own textarea', '1 2 3');
    for (let episode = 0; episode < 2; episode++) {
      await click('Run');
      expect(await text(part('Result'))).toContain(first);
      await click('Reset state');
    }
  });

  test('a dropped Stable-Baselines3 zip runs a batch', async () => {
    const bytes = [...fs.readFileSync(path.join(policies, 'cartpole-late.zip'))];
    const dataTransfer = await page.evaluateHandle((bytes) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([new Uint8Array(bytes)], 'agent.zip'));
      return transfer;
    }, bytes);
    await page.dispatchEvent('#own .drop', 'drop', { dataTransfer });
    await page.fill('#own fieldset input', '4, 4');
    await page.fill('#own textarea', JSON.stringify(cartpole.obs));
    await click('Run');
    expect(await text(part('Result'))).toContain(cartpole.late.action.join(', '));
  });

  test('it says whether VecNormalize is in use, and names a wrong file of it', async () => {
    await pick(fixture('sb3/ppo-normalized.zip'));
    await untilText(HEADING, 'VecNormalize is not in use');
    await pick(madeUp('wrong.pkl', fs.readFileSync(fixture('recipes/checkpoint.pt'))));
    await untilText('#own > .error', 'wrong.pkl');
    await pick(fixture('sb3/ppo-normalized.pkl'));
    await untilText(HEADING, 'VecNormalize is in use, from ppo-normalized.pkl');
    expect(await text(part('Result'))).toContain(printed([...(await runCode(fixture('sb3'))).action.data]));
  });

  test('a missing companion is named, and can be picked next', async () => {
    await pick([fixture('recipes/keras.index'), fixture('recipes/keras.data-00000-of-00001')]);
    await untilText(part('Tensors'), 'gru/recurrent_kernel');
    expect(await page.isVisible('#own > .error')).toBe(false);
    await pick(fixture('recipes/actor.onnx'));
    await untilText('#own > .error', 'actor.onnx.data');
    await pick(fixture('recipes/actor.onnx.data'));
    await untilText(part('Result'), 'action');
  });

  test('a dropped folder opens, with a choice among its models', async () => {
    const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'reflexarc-drop-'));
    fs.mkdirSync(path.join(folder, 'run/best'), { recursive: true });
    for (const name of ['actor.onnx', 'actor.onnx.data']) {
      fs.copyFileSync(fixture(`recipes/${name}`), path.join(folder, 'run', name));
    }
    fs.copyFileSync(path.join(policies, 'pendulum.onnx'), path.join(folder, 'run/best/pendulum.onnx'));
    const protocol = await page.context().newCDPSession(page);
    const data = { items: [], files: [path.join(folder, 'run')], dragOperationsMask: 1 };
    const point = await visitor.pointOf('#own .drop', [0.1, 0.5]);
    for (const type of ['dragEnter', 'dragOver', 'drop']) {
      await protocol.send('Input.dispatchDragEvent', { type, ...point, data });
    }
    await untilText(part('Result'), 'action');
    await page.selectOption('#own select[name=File]', 'run/best/pendulum.onnx');
    await untilText(part('Result'), 'torque');
    expect(await runCode(folder)).toHaveProperty('torque');
    fs.rmSync(folder, { recursive: true });
  });

  test.each([
    ['keras/keras3/policy.keras', 'Keras'],
    ['tensorflow/lite/policy.tflite', 'TFLite'],
    ['tensorflow/graphs/policy-js', 'TF.js graph'],
    ['torch/files/Memory-exported.pt2', 'torch.export'],
    ['tensorflow/graphs/policy', 'SavedModel'],
  ])('%s runs, and so does its code', async (name, format) => {
    const isFolder = fs.statSync(fixture(name)).isDirectory();
    await page.setInputFiles(`#own input.${isFolder ? 'folder' : 'files'}`, fixture(name));
    await untilText(HEADING, `Read as ${format}`);
    await click('Random inputs');
    await click('Run');
    const { data } = nest.flatten(await runCode(path.dirname(fixture(name))))[0];
    expect(await text(part('Result'))).toContain(printed([...data]));
  });

  test('a model with several signatures offers them', async () => {
    await pick(fixture('tensorflow/lite/counter.tflite'));
    await page.selectOption('#own select[name=Signature]', 'step');
    await page.fill(`${field('rounds')} textarea`, '2');
    await untilText(part('Code'), "signature: 'step'");
  });

  test('so does one that has a default', async () => {
    await page.setInputFiles('#own input.folder', fixture('tensorflow/graphs/counter'));
    await page.selectOption('#own select[name=Signature]', 'step');
    await page.locator(field('rounds')).waitFor();
  });

  test('a graph runs once it is cut inside what is not supported', async () => {
    await pick(fixture('tensorflow/graphs/unsupported.pb'));
    await untilText('#own > .error', 'not supported');
    await page.fill('#own [name=inputs]', 'features');
    await page.fill('#own [name=outputs]', 'scores');
    await page.keyboard.press('Enter');
    await page.fill(`${field('features')} textarea`, '0 1');
    await click('Run');
    expect(await text(part('Result'))).toContain(printed([Math.tanh(1)]));
    expect((await runCode(fixture('tensorflow/graphs'))).scores.data[1]).toBeCloseTo(Math.tanh(1), 5);
  });

  test('a broken graph is an error, and not a file of weights', async () => {
    const bytes = fs.readFileSync(fixture('demo/listener.onnx'));
    bytes.write('missing', bytes.indexOf('channel'));
    await pick(madeUp('broken.onnx', bytes));
    await untilText('#own > .error', 'channel');
  });

  test('long outputs and long lists can be seen to their end', async () => {
    await pick(fixture('demo/listener.onnx'));
    await page.fill(`${field('input')} input`, '1, 203');
    await page.fill(`${field('sr')} textarea`, '8000');
    await click('Run');
    await click('Show all 200');
    expect((await text(`${part('Result')} tr:has-text("filtered") span span`)).split(',')).toHaveLength(200);

    await pick(madeUp('many.safetensors', safetensors(Array.from({ length: 700 }, (_, i) => `t${i}`))));
    await click('Show all 700');
    expect(await page.locator(`${part('Tensors')} tbody tr`).count()).toBe(700);
  });

  test('errors are told in words, and names from a file stay text', async () => {
    const name = '<img src=x onerror=alert(1)>';
    await pick(madeUp(name, Buffer.from('<!doctype html><p>Not found')));
    await untilText('#own > .error', name);
    expect(await text('#own > .error')).toMatch(/not a file that reflexarc can read.*HTML/s);

    await pick(madeUp(`${name}.safetensors`, safetensors([name])));
    await untilText(part('Tensors'), name);
    expect(await page.locator('#own img').count()).toBe(0);
  });
});

describeFirefox('your own file in Firefox', () => {
  test('a model and then its companion are picked, and it runs', async () => {
    const names = ['actor.onnx', 'actor.onnx.data'];
    const files = names.map((name) => [name, [...fs.readFileSync(fixture(`recipes/${name}`))]]);
    const pickInTurn = async ({ base, files }) => {
      const frame = Object.assign(document.createElement('iframe'), { src: base });
      await new Promise((resolve) => (document.body.appendChild(frame).onload = resolve));
      const own = frame.contentDocument.querySelector('#own');
      const seen = [];
      for (const [name, bytes] of files) {
        const [transfer, picker] = [new DataTransfer(), own.querySelector('input.files')];
        const stale = own.querySelector('.heading');
        transfer.items.add(new File([new Uint8Array(bytes)], name));
        picker.files = transfer.files;
        picker.dispatchEvent(new Event('change'));
        while (own.querySelector('.heading') === stale)
          await new Promise((resolve) => setTimeout(resolve, 50));
        seen.push(own.textContent);
      }
      return seen;
    };
    expect(await evaluateInFirefox(site.server, pickInTurn, { base: BASE, files })).toEqual([
      expect.stringContaining('Add the missing file'),
      expect.stringMatching(/Result.*action\[1, 2\]/),
    ]);
  });
});
