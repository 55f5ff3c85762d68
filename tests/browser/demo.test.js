// The demo as static files under a sub-path, judged by what a visitor sees.
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

const { cartpole, pendulum, physics } = require('../fixtures/demo/expected.json');
const { shell } = require('../package/install.js');
const { describeChromium, launchChromium, root, serve } = require('./support.js');

jest.setTimeout(120_000);

const policies = path.join(root, 'demo/public/policies');
const recipe = (name) => path.join(root, 'tests/fixtures/recipes', name);

test('every policy is under 200 KB', () => {
  const sizes = fs.readdirSync(policies).map((file) => fs.statSync(path.join(policies, file)).size);
  expect(Math.max(...sizes)).toBeLessThan(200_000);
});

test("the page's cart-pole moves as the one that the policies were trained on", () => {
  const entryPoints = [path.join(root, 'demo/src/worlds/cartpole.ts')];
  const options = { entryPoints, bundle: true, write: false, format: 'cjs', external: ['reflexarc'] };
  const [{ text }] = require('esbuild').buildSync(options).outputFiles;
  const world = {};
  new Function('module', 'require', text)(world, require);
  const state = Float64Array.from(physics.start);
  for (const push of physics.pushes) world.exports.advance(state, 0, push);
  expect([...state]).toEqual(physics.end.map((value) => expect.closeTo(value, 9)));
});

describeChromium('the demo', () => {
  let folder, server, browser, page, problems;

  beforeAll(async () => {
    folder = fs.mkdtempSync(path.join(os.tmpdir(), 'reflexarc-demo-'));
    await shell(root, process.execPath, ['node_modules/.bin/vite', 'build', 'demo', '--outDir', folder]);
    browser = await launchChromium();
  });
  afterAll(async () => {
    await browser?.close();
    fs.rmSync(folder, { recursive: true, force: true });
  });
  beforeEach(async () => {
    server = await serve({ mounts: { '/some/path/': folder } });
    page = await browser.newPage({ viewport: { width: 1200, height: 700 } });
    page.setDefaultTimeout(60_000);
    problems = [];
    page.on('pageerror', (error) => problems.push(error.message));
  });
  afterEach(async () => {
    await page.close();
    await server.close();
    expect(problems).toEqual([]);
  });

  const text = (selector) => page.locator(selector).first().textContent();
  const number = async (selector) => parseFloat((await text(selector)).replaceAll(',', ''));
  const until = (selector, least, most = Infinity) =>
    page.waitForFunction(
      ([selector, least, most]) => {
        const value = parseFloat(document.querySelector(selector).textContent.replaceAll(',', ''));
        return value >= least && value <= most;
      },
      [selector, least, most],
    );
  const untilText = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();

  /** Opens the page, waits for its last section, and scrolls to this one. */
  async function open(section) {
    await page.goto(`${server.url}/some/path/`);
    await page.locator('#ensemble .spread:not(:text("…")), .error:visible').first().waitFor();
    expect(await page.locator('.error:visible').allTextContents()).toEqual([]);
    await page.locator(section).evaluate((element) => element.scrollIntoView());
  }

  /** Presses at a point of a stage, given in fractions of its size. */
  async function press(section, x, y) {
    const box = await page.locator(`${section} .stage`).boundingBox();
    await page.mouse.move(box.x + x * box.width, box.y + y * box.height);
    await page.mouse.down();
  }

  test('the late checkpoint balances through shoves, and falls when it is dragged over', async () => {
    await open('#balance');
    await until('#balance .upright', 1);
    await page.click('#balance button.right');
    await until('#balance .upright', (await number('#balance .upright')) + 2);
    await page.press('#balance .stage', 'ArrowLeft');
    await until('#balance .upright', (await number('#balance .upright')) + 2);
    expect(await number('#balance .falls')).toBe(0);
    expect(await number('#balance .micros')).toBeGreaterThan(0);
    const chances = await page.locator('#balance .wants output').allTextContents();
    expect(Math.abs(chances.reduce((sum, chance) => sum + parseFloat(chance), 0) - 100)).toBeLessThan(2);

    for (let i = 0; i < 3; i++) await page.press('#balance .stage', 'ArrowRight');
    await press('#balance', 0.99, 0.3);
    await until('#balance .falls', 1);
  });

  test('the early checkpoint streams in while the late one still balances, and then falls', async () => {
    await open('#balance');
    const bytes = fs.readFileSync(path.join(policies, 'cartpole-early.zip'));
    let finish;
    server.routes['/some/path/policies/cartpole-early.zip'] = (_request, response) => {
      response.writeHead(200, { 'content-length': bytes.length }).write(bytes.subarray(0, bytes.length / 2));
      finish = () => response.end(bytes.subarray(bytes.length / 2));
    };
    await page.press('#training', 'Home');
    await page.waitForFunction(
      () => Math.abs(document.querySelector('#balance progress').value - 0.5) < 0.01,
    );
    await until('#balance .upright', (await number('#balance .upright')) + 2);
    expect(await number('#balance .falls')).toBe(0);

    finish();
    await untilText('#balance .loaded', 'cartpole-early.zip, after');
    await until('#balance .falls', 2);
  });

  test('a checkpoint that fails to download is reported, and the policy carries on', async () => {
    await open('#balance');
    server.routes['/some/path/policies/cartpole-middle.zip'] = (_request, response) =>
      response.writeHead(503).end();
    await page.press('#training', 'ArrowLeft');
    await untilText('#balance .error', '503');
    await until('#balance .upright', (await number('#balance .upright')) + 1);
    expect(await number('#balance .falls')).toBe(0);
  });

  test('the pendulum swings up, and again after it is dragged down', async () => {
    await open('#swing');
    await until('#swing .upright', 1);
    await press('#swing', 0.55, 0.9);
    await until('#swing .upright', 0, 0);
    await page.waitForTimeout(500);
    await page.mouse.up();
    await until('#swing .upright', 1);
  });

  test('the recurrent policy survives one wipe, and falls without its memory', async () => {
    const paintedInLastColumn = () =>
      page.locator('#memory .state').evaluate((canvas) => {
        const { data } = canvas.getContext('2d').getImageData(canvas.width - 1, 0, 1, canvas.height);
        return data.filter((opacity, i) => i % 4 === 3 && opacity).length;
      });
    await open('#memory');
    await until('#memory .upright', 2);
    await page.click('#pause');
    expect(await paintedInLastColumn()).toBeGreaterThan(12);
    await page.click('#memory .wipe');
    expect(await paintedInLastColumn()).toBe(0);
    await page.click('#pause');
    await until('#memory .upright', (await number('#memory .upright')) + 2);
    expect(await number('#memory .falls')).toBe(0);

    await page.check('#memory .amnesia');
    await until('#memory .falls', 1);
  });

  test('2,000 agents stand through a gust', async () => {
    await open('#crowd');
    await page.press('#crowd .size', 'End');
    await page.click('#crowd button.left');
    await untilText('#crowd .standing', 'of 2,000');
    // A pole that nothing drives falls within 60 steps, and a frame makes at most one.
    const fewest = await page.evaluate(async () => {
      const counts = [];
      for (let frame = 0; frame < 150; frame++) {
        await new Promise(requestAnimationFrame);
        counts.push(parseFloat(document.querySelector('#crowd .standing').textContent.replace(',', '')));
      }
      return Math.min(...counts.slice(10));
    });
    expect(fewest).toBeGreaterThan(1900);
  });

  test('the ensemble disagrees far from its data, and saliency agrees with the curve', async () => {
    await open('#ensemble');
    const at = async (degrees) => {
      await page.fill('#ensemble [name=angle]', String(degrees));
      const [push, spread] = [await number('#ensemble .push'), await number('#ensemble .spread')];
      return { push, spread, slope: await number('#ensemble .saliency [aria-label=angle]') };
    };
    const [calm, next, far] = [await at(1), await at(2), await at(48)];
    expect(far.spread).toBeGreaterThan(3 * calm.spread);
    const rise = ((next.push - calm.push) * 180) / Math.PI;
    expect(rise).toBeGreaterThan(2);
    expect((calm.slope + next.slope) / 2 / rise).toBeCloseTo(1, 0);
  });

  describe('your own file', () => {
    const part = (title) => `#own .part:has(h4:text("${title}"))`;
    const pick = (files) => page.setInputFiles('#own input[type=file]', files);
    beforeEach(() => open('#own'));

    test('a model shows its specs, metadata, tensors, profile and code, and runs on edited inputs', async () => {
      await page.click('#own .sample:text("pendulum.onnx")');
      expect(await text(part('Inputs and outputs'))).toMatch(/obs.*float32.*\[\?, 3\]/);
      expect(await text(part('Metadata'))).toContain('PPO (Stable-Baselines3)');
      expect(await text(part('Tensors'))).toContain('policy.action_net.weight');
      await page.fill('#own textarea', pendulum.obs.join(', '));
      await page.click('#own button:text("Run")');
      expect(await text(part('Result'))).toContain(pendulum.torque.toPrecision(5));
      expect(await page.locator(`${part('Profile')} tbody tr`).count()).toBeGreaterThan(2);

      const code = (await text(`${part('Code')} pre`))
        .replace(/^import .*/, '')
        .replace("'/pendulum.onnx'", 'file');
      const run = new Function('createSession', 'file', `return (async () => { ${code}\nreturn result; })()`);
      const result = await run(require('reflexarc').createSession, path.join(policies, 'pendulum.onnx'));
      expect(result.torque.shape).toEqual([1, 1]);

      await page.fill('#own textarea', '1, 2');
      await page.click('#own button:text("Run")');
      await untilText(`${part('Run it')} .error`, 'obs');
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
      await page.click('#own button:text("Run")');
      expect(await text(part('Result'))).toContain(cartpole.late.action.join(', '));
    });

    test('sets of files open together, and a missing companion is named', async () => {
      await pick([recipe('keras.index'), recipe('keras.data-00000-of-00001')]);
      await untilText(part('Tensors'), 'gru/recurrent_kernel');
      await pick([recipe('actor.onnx.data'), recipe('actor.onnx')]);
      await untilText(part('Result'), 'action');
      await pick(recipe('actor.onnx'));
      await untilText('#own > .error', 'actor.onnx.data');
    });

    test('errors are told in words, and names from a file stay text', async () => {
      const name = '<img src=x onerror=alert(1)>';
      await pick({ name, mimeType: 'text/plain', buffer: Buffer.from('<!doctype html><p>Not found') });
      await untilText('#own > .error', name);
      expect(await text('#own > .error')).toMatch(/not a file that reflexarc can read.*HTML/s);

      const header = Buffer.from(
        JSON.stringify({ [name]: { dtype: 'U8', shape: [1], data_offsets: [0, 1] } }),
      );
      const buffer = Buffer.concat([
        Buffer.from([header.length, 0, 0, 0, 0, 0, 0, 0]),
        header,
        Buffer.from([7]),
      ]);
      await pick({ name: `${name}.safetensors`, mimeType: 'application/octet-stream', buffer });
      await untilText(part('Tensors'), name);
      expect(await page.locator('#own img').count()).toBe(0);
    });
  });

  test('it fits a phone, and follows the dark theme', async () => {
    const background = () =>
      page.evaluate(() => getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]);
    await page.setViewportSize({ width: 340, height: 700 });
    await page.emulateMedia({ colorScheme: 'dark' });
    await open('#own');
    await page.click('#own .sample:text("pendulum.onnx")');
    await page.locator('#own textarea').waitFor();
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(340);
    expect(Number(await background())).toBeLessThan(50);
    await page.press('#theme', 'Enter');
    expect(Number(await background())).toBeGreaterThan(200);
  });
});
