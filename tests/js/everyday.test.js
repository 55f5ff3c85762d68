// What people report of other runtimes, tried on this one. docs/contributing.md lists the pitfalls.
const fs = require('node:fs');
const path = require('node:path');
const zlib = require('node:zlib');
const { createSession, nn, ops, spec } = require('reflexarc');

const { root, serve } = require('../browser/support.js');
const { cartpole, pendulum } = require('../fixtures/demo/expected.json');
const { memories, slopes } = require('../fixtures/recipes/expected.json');
const grus = require('../fixtures/recipes/grus.json');
const saturating = require('../fixtures/recipes/saturating.json');

const policy = (name) => path.join(root, 'demo/public/policies', name);
const recipe = (name) => path.join(root, 'tests/fixtures/recipes', name);
const near = (values) => values.map((value) => expect.closeTo(value, 4));
const GRU_STATE = { state: { h_in: 'h_out' } };

let session, server;
beforeEach(async () => {
  session = await createSession({ seed: 1 });
  server = await serve({ mounts: { '/': recipe('') } });
});
afterEach(async () => {
  session.close();
  await server.close();
});

/** A stream that calls `between` before each piece. */
function trickle(bytes, between, piece = 4096) {
  let at = 0;
  const pull = (controller) => {
    between();
    if (at >= bytes.length) controller.close();
    else controller.enqueue(new Uint8Array(bytes.subarray(at, (at += piece))));
  };
  return new ReadableStream({ pull }, { highWaterMark: 0 });
}

describe('memory', () => {
  test('results and state outlive its growth, also in the middle of a download', async () => {
    const act = session.makeCallable(await session.load(recipe('gru.onnx'), GRU_STATE));
    const held = [act({ obs: [1, 2, 3] }).action.data, act.state.h_in.data];
    const copies = held.map((data) => [...data]);
    const [before, ballast] = [session.memory().heapBytes, []];
    const grow = () => ballast.push(session.variable(new Float32Array(1 << 19)));
    const second = await session.load(trickle(fs.readFileSync(policy('pendulum.onnx')), grow));

    expect(session.memory().heapBytes).toBeGreaterThan(before + 2 ** 24);
    expect(held.map((data) => [...data])).toEqual(copies);
    expect([...act.state.h_in.data]).toEqual(copies[1]);
    expect(session.makeCallable(second)({ obs: pendulum.obs }).torque.data[0]).toBeCloseTo(
      pendulum.torque,
      5,
    );
  });

  test('it starts small, and a hundred models come and go without growing it', async () => {
    expect(session.memory().heapBytes).toBeLessThanOrEqual(16 * 2 ** 20);
    const used = [];
    for (let i = 0; i < 100; i++) {
      const model = await session.load(policy('pendulum.onnx'));
      const act = session.makeCallable(model);
      act({ obs: pendulum.obs });
      act.dispose();
      model.dispose();
      used.push(session.memory());
    }
    expect(used[99].heapBytes).toBe(used[1].heapBytes);
    // Less than the weights of one model.
    expect(used[99].usedBytes - used[1].usedBytes).toBeLessThan(30_000);
  });

  test('a million steps with nothing disposed leave it as it was', async () => {
    const act = session.makeCallable(await session.load(recipe('gru.onnx'), GRU_STATE));
    const input = { obs: Float32Array.of(1, 2, 3) };
    act(input);
    const before = session.memory();
    for (let i = 0; i < 1e6; i++) act(input);
    expect(session.memory()).toEqual(before);
  });
});

describe('downloads', () => {
  const encodings = { gzip: zlib.gzipSync, br: zlib.brotliCompressSync, identity: (bytes) => bytes };

  test.each(Object.keys(encodings))(
    'progress only rises and never passes the total: %s',
    async (encoding) => {
      const body = encodings[encoding](fs.readFileSync(policy('pendulum.onnx')));
      const length = encoding === 'identity' ? {} : { 'content-length': body.length };
      server.routes['/model'] = (_request, response) =>
        response.writeHead(200, { 'content-encoding': encoding, ...length }).end(body);
      const seen = [];
      await session.load(`${server.url}/model`, { onProgress: (progress) => seen.push(progress) });
      const loaded = seen.map((progress) => progress.loaded);
      expect(loaded.at(-1)).toBe(fs.statSync(policy('pendulum.onnx')).size);
      expect(loaded).toEqual([...loaded].sort((a, b) => a - b));
      expect(seen.filter(({ loaded, total }) => loaded > total)).toEqual([]);
    },
  );

  test('external weights are fetched from beside the model', async () => {
    const act = session.makeCallable(await session.load(`${server.url}/actor.onnx`));
    expect([...act({ obs: [0.1, 0.2, 0.3, 0.4] }).action.data]).toEqual(near([-0.0149, 0.0692]));
    expect(server.requests).toEqual(['/actor.onnx', '/actor.onnx.data']);
  });

  describe.each(['actor.onnx', 'actor.onnx.data'])('a bad %s is named, with the cause', (file) => {
    test.each([
      [
        'format',
        /LFS/,
        200,
        `version https://git-lfs.github.com/spec/v1\noid sha256:${'0'.repeat(64)}\nsize 9\n`,
      ],
      ['format', /HTML/, 200, `<!DOCTYPE html><title>app</title>${' '.repeat(2000)}`],
      ['fetch', /404/, 404, ''],
      ['truncated', /./, 200, fs.readFileSync(recipe(file)).subarray(0, 400)],
    ])('%s %s', async (code, cause, status, body) => {
      server.routes[`/${file}`] = (_request, response) => response.writeHead(status).end(body);
      const error = await session.load(`${server.url}/actor.onnx`).catch((thrown) => thrown);
      expect(error).toMatchObject({ code, message: expect.stringMatching(cause) });
      expect(error.message).toContain(file);
    });
  });
});

describe('a control loop', () => {
  test('two policies take ten substeps each in one synchronous callback', async () => {
    const swing = session.makeCallable(await session.load(policy('pendulum.onnx')));
    const balance = session.makeCallable(await session.load(policy('cartpole-late.zip')));
    for (let substep = 0; substep < 10; substep++) {
      expect(swing({ obs: pendulum.obs }).torque.data[0]).toBeCloseTo(pendulum.torque, 5);
      expect([...balance({ obs: cartpole.obs }).action.data]).toEqual(cartpole.late.action);
    }
  });

  test('weights change whole and between calls, and a failed download changes none', async () => {
    const agent = await session.load(policy('cartpole-late.zip'));
    const act = session.makeCallable(agent);
    const seen = new Set();
    const look = () => seen.add(String(act({ obs: cartpole.obs }).action.data));
    const early = fs.readFileSync(policy('cartpole-early.zip'));

    await expect(session.restore(agent, trickle(early.subarray(0, -99), look))).rejects.toMatchObject({
      code: 'truncated',
    });
    look();
    expect([...seen]).toEqual([String(cartpole.late.action)]);
    await session.restore(agent, trickle(early, look));
    look();
    expect([...seen]).toEqual([String(cartpole.late.action), String(cartpole.early.action)]);
  });

  test('recurrent state survives a restore', async () => {
    const model = await session.load(recipe('gru.onnx'), GRU_STATE);
    const act = session.makeCallable(model);
    const obs = [0.5, -1, 0.25];
    act({ obs });
    await session.restore(model, recipe('gru.onnx'));
    expect([...act({ obs }).action.data]).toEqual(near([-0.1113, 0.0128]));
  });

  test('an LSTM follows PyTorch for 1,000 steps while single agents are reset', async () => {
    const model = await session.load(recipe('unity-style.onnx'), {
      state: { recurrent_in: 'recurrent_out' },
    });
    const act = session.makeCallable(model);
    for (let step = 1; step <= 1000; step++) {
      if (step % 37 === 0) act.reset([step % 3]);
      act({
        obs_0: Array.from({ length: 18 }, (_, i) => Math.sin(0.1 * step + i)),
        action_masks: Array(9).fill(1),
      });
      if (step % 100 === 0) expect([...act.state.recurrent_in.data]).toEqual(near(memories[step / 100 - 1]));
    }
  });

  test('inputs go by name, in any order, and an unknown name is refused', async () => {
    const act = session.makeCallable(await session.load(recipe('gru.onnx')));
    const [obs, h_in] = [[0.5, -1, 0.25], new Float32Array(8)];
    expect(act({ h_in, obs })).toEqual(act({ obs, h_in }));
    expect(() => act({ obs, h_in, goal: 1 })).toThrow(expect.objectContaining({ code: 'structure' }));
  });
});

describe('an action', () => {
  test.each(['after', 'before'])("of Keras's GRU with the reset gate %s the product", async (when) => {
    const gru = new nn.GRU(session, {
      inputSize: 2,
      hiddenSize: 3,
      layout: 'keras',
      resetAfter: when === 'after',
    });
    await session.restore(gru, recipe('grus.index'), { prefix: `${when}.`, defer: false });
    const act = session.makeCallable(gru);
    expect(grus.steps.map((step) => [...act(step).data])).toEqual(grus[when].map(near));
  });

  test.each(['ppo', 'sac'])('is normalised, clipped and scaled as in training: %s', async (algorithm) => {
    const agent = await session.load(recipe(`saturating-${algorithm}.zip`), {
      normalize: recipe('saturating.pkl'),
    });
    const { action } = session.makeCallable(agent)({ obs: saturating.obs });
    expect([...action.data]).toEqual(near(saturating[algorithm]));
  });

  const chooser = (owner, action) =>
    owner.trace((logits) => new nn.Categorical({ logits })[action](), {
      inputSpec: [spec.tensor([null, 3])],
    });

  test('is the largest of logits that are all negative, or masked', () => {
    const logits = [
      [-3, -1, -2],
      [-Infinity, -Infinity, -1e30],
      [-5, -1e8, -Infinity],
    ];
    expect([...chooser(session, 'mode')(logits).data]).toEqual([1n, 2n, 0n]);
  });

  test('is sampled at the right rates, never when masked, and the same for the same seed', async () => {
    const draws = 20_000;
    const logits = Array(draws).fill([Math.log(0.25) - 9, -Infinity, Math.log(0.75) - 9]);
    const [first, again, other] = await Promise.all(
      [7, 7, 8].map(async (seed) => chooser(await createSession({ seed }), 'sample')(logits).data),
    );
    const rate = (action) => first.filter((drawn) => drawn === action).length / draws;
    expect(rate(1n)).toBe(0);
    expect(Math.abs(rate(0n) - 0.25)).toBeLessThan(4 * Math.sqrt((0.25 * 0.75) / draws));
    expect(again.join()).toBe(first.join());
    expect(other.join()).not.toBe(first.join());
  });
});

describe('a loaded model', () => {
  test('has gradients, over one step and over five', async () => {
    const model = await session.load(recipe('gru.onnx'));
    const first = session.placeholder({ shape: [1, 3] });
    let memory = [[Array(8).fill(0)]];
    const outputs = [0, 1, 2, 3, 4].map((step) => {
      const [{ action, h_out }] = model.forward(
        { obs: step ? ops.stopGradient(first) : first, h_in: memory },
        [],
      );
      memory = h_out;
      return ops.gradients(ops.sum(action), first);
    });
    const got = session.makeCallable({ inputs: first, outputs })([0.5, -1, 0.25]);
    expect([[...got[0].data], [...got[4].data]]).toEqual(slopes.map(near));
  });

  test('shows its metadata, names and shapes', async () => {
    const model = await session.load(policy('pendulum.onnx'));
    expect(model.metadata).toMatchObject({ algorithm: 'PPO (Stable-Baselines3)' });
    expect(model.inputSpec).toMatchObject({ obs: { dtype: 'float32', shape: [null, 3] } });
    expect(Object.keys(model.outputSpec).sort()).toEqual(['mean', 'std', 'torque', 'value']);
  });
});
