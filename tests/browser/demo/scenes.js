// The demo's running scenes, judged by what a visitor sees.
const fs = require('node:fs');
const path = require('node:path');
const { createSession } = require('reflexarc');
const { load } = require('reflexarc/run');

const { describeChromium } = require('../support.js');
const { BASE, DESKTOP, PHONE, policies, site, useVisitor } = require('./visitor.js');

describeChromium('the demo', () => {
  const visitor = useVisitor();
  const { text, number, until, untilText, staysUp, frames } = visitor;
  const scrolled = () => visitor.page.evaluate(() => scrollY);
  const refuse = (_request, response) => response.writeHead(503).end();
  const stall = () => {};

  test('the late checkpoint balances through shoves, and falls when it is dragged over', async () => {
    const page = await visitor.open('#balance');
    await until('#balance .upright', 1);
    await page.click('#balance button.right');
    await staysUp('#balance', 2);
    await page.press('#balance .stage', 'ArrowLeft');
    await staysUp('#balance', 2);
    expect(await number('#balance .falls')).toBe(0);
    await until('#balance .micros', 0.01);
    const chances = await page.locator('#balance .wants output').allTextContents();
    expect(Math.abs(chances.reduce((sum, chance) => sum + parseFloat(chance), 0) - 100)).toBeLessThan(2);

    await visitor.press('#balance .stage', [0.99, 0.3]);
    await until('#balance .falls', 1);
  });

  test('the early checkpoint streams in while the late one still balances, and then falls', async () => {
    const page = await visitor.open('#balance');
    const bytes = fs.readFileSync(path.join(policies, 'cartpole-early.zip'));
    let finish;
    visitor.route('cartpole-early.zip', (_request, response) => {
      response.writeHead(200, { 'content-length': bytes.length }).write(bytes.subarray(0, bytes.length / 2));
      finish = () => response.end(bytes.subarray(bytes.length / 2));
    });
    await page.press('#training', 'Home');
    await page.waitForFunction(
      () => Math.abs(document.querySelector('#balance progress').value - 0.5) < 0.01,
    );
    await staysUp('#balance', 2);
    expect(await number('#balance .falls')).toBe(0);

    finish();
    await untilText('#balance .loaded', 'cartpole-early.zip, after');
    await until('#balance .falls', 2);
  });

  test('a checkpoint that fails to download is reported, and the policy carries on', async () => {
    const page = await visitor.open('#balance');
    visitor.route('cartpole-middle.zip', refuse);
    await page.press('#training', 'ArrowLeft');
    await untilText('#balance .error', '503');
    expect(await page.inputValue('#training')).toBe('2');
    expect(await text('#balance .loaded')).toContain('cartpole-late.zip');
    await staysUp('#balance', 1);
    expect(await number('#balance .falls')).toBe(0);
  });

  test('the pendulum swings up, and again after it is dragged down', async () => {
    const page = await visitor.open('#swing');
    await until('#swing .upright', 1);
    await visitor.press('#swing .stage', [0.55, 0.9]);
    await until('#swing .upright', 0, 0);
    await page.waitForTimeout(500);
    await page.mouse.up();
    await until('#swing .upright', 1);
  });

  test('the recurrent policy survives one wipe, and falls without its memory', async () => {
    const paintedInLastColumn = () =>
      visitor.page.locator('#memory .state').evaluate((canvas) => {
        const { data } = canvas.getContext('2d').getImageData(canvas.width - 1, 0, 1, canvas.height);
        return data.filter((opacity, i) => i % 4 === 3 && opacity).length;
      });
    const page = await visitor.open('#memory');
    await until('#memory .upright', 2);
    await page.click('#pause');
    expect(await paintedInLastColumn()).toBeGreaterThan(12);
    await page.click('#memory .wipe');
    expect(await paintedInLastColumn()).toBe(0);
    await page.click('#pause');
    await staysUp('#memory', 2);
    expect(await number('#memory .falls')).toBe(0);

    await page.check('#memory .amnesia');
    await until('#memory .falls', 1);
  });

  test('2,000 agents stand through a gust', async () => {
    const page = await visitor.open('#crowd');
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
    const page = await visitor.open('#ensemble');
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

  test("the ensemble's scales are stated, and only a press moves its angle", async () => {
    const page = await visitor.open('#ensemble');
    const { x, y } = await visitor.pointOf('#ensemble .u-over', [0.9, 0.5]);
    await page.mouse.move(x, y, { steps: 4 });
    expect(await page.inputValue('#ensemble [name=angle]')).toBe('2');
    await page.mouse.click(x, y);
    expect(await page.inputValue('#ensemble [name=angle]')).toBe('40');

    for (const name of ['position', 'speed', 'angle', 'spin'])
      await page.press(`#ensemble [name=${name}]`, 'End');
    const limit = async (selector) => Number((await text(selector)).slice(1));
    expect(await limit('#ensemble .reach')).toBeGreaterThan(await number('#ensemble .push'));
    const bar = await page
      .locator('#ensemble .track div')
      .nth(2)
      .evaluate(({ style }) => parseFloat(style.width));
    const slope = Math.abs(await number('#ensemble .saliency [aria-label=angle]'));
    expect((bar / 50) * (await limit('#ensemble .steepest'))).toBeCloseTo(slope, 1);
  });

  test('the robot follows the keys, takes a shove, and falls to a long swipe', async () => {
    const page = await visitor.open('#robot');
    expect(await number('#robot .size')).toBeLessThan(200);
    await page.focus('#robot .stage');
    await page.keyboard.down('ArrowUp');
    await until('#robot .pace', 1.1);
    await page.keyboard.up('ArrowUp');
    await page.click('#robot button.left');
    await page.keyboard.press('Shift+Tab');
    await page.keyboard.down('ArrowDown');
    await until('#robot .pace', -1, -0.6);
    expect(await number('#robot .falls')).toBe(0);
    await until('#robot .micros', 0.01);

    await visitor.press('#robot .stage', [0.98, 0.95]);
    await page.mouse.move(...Object.values(await visitor.pointOf('#robot .stage', [0.02, 0.2])));
    await page.mouse.up();
    await until('#robot .falls', 1);
  });

  test('a policy learns to balance in the page, and can be taken away', async () => {
    const page = await visitor.open('#learn');
    expect(await page.isDisabled('#learn .compile')).toBe(true);
    expect(await number('#learn .score')).toBeLessThan(4);
    await page.click('#learn .start');
    await until('#learn .score', 9);
    await until('#learn .upright', 3);
    const [download] = await Promise.all([page.waitForEvent('download'), page.click('#learn .save')]);
    const [compiled] = await Promise.all([page.waitForEvent('download'), page.click('#learn .compile')]);
    const policy = await load(await compiled.path());
    const leaning = [
      [0, 0, -0.3, -1],
      [0, 0, 0.3, 1],
    ];
    expect([...policy({ obs: leaning }).action.data]).toEqual([0, 2]);
    const session = await createSession();
    const weights = await session.readCheckpoint(await download.path());
    expect(weights.get('4.weight').shape).toEqual([3, 32]);
  });

  describe('downloads', () => {
    test('the first screen fetches only what it shows', async () => {
      await visitor.open('#balance');
      await until('#balance .upright', 0.5);
      const heavy = site.server.requests.filter((name) => /policies|mujoco|robot/.test(name));
      expect(heavy.map((name) => path.basename(name))).toEqual(['cartpole-late.zip']);
    });

    test('untrained weights never run, whether the first checkpoint stalls or fails', async () => {
      visitor.route('cartpole-late.zip', stall);
      visitor.route('cartpole-middle.zip', refuse);
      const page = await visitor.arrive('#balance');
      await untilText('#balance .loaded', 'Streaming cartpole-late.zip');
      await page.click('#balance .ticks :text("Middle")');
      await untilText('#balance .loaded', 'Nothing is running');
      await frames(20);
      expect([await number('#balance .upright'), await number('#balance .falls')]).toEqual([0, 0]);

      visitor.route('cartpole-middle.zip', undefined);
      await page.click('#balance .ticks :text("Middle")');
      await untilText('#balance .loaded', 'cartpole-middle.zip, after');
      await until('#balance .upright', 0.5);
      expect(await page.isVisible('#balance .error')).toBe(false);
    });

    test('one that stalls or fails holds up no other section', async () => {
      visitor.route('cartpole-late.zip', stall);
      visitor.route('quadruped.wasm', refuse);
      await visitor.arrive('#robot');
      await untilText('#robot .error', '503');
      await visitor.scrollTo('#memory');
      await until('#memory .upright', 0.5);
    });

    test('the physics engine shows how much of it has come, and can be tried again when it breaks off', async () => {
      const engine = `${BASE}assets/${site.assets.find((name) => /^mujoco.*wasm$/.test(name))}`;
      let answer;
      site.server.routes[engine] = (_request, response) => (answer = response).write(Buffer.alloc(2e6));
      const page = await visitor.arrive('#robot', PHONE);
      await page.locator('#robot .scene[data-wait*="2.0"]').waitFor();
      answer.destroy();
      await untilText('#robot .error', /mujoco.*could not be downloaded/);

      delete site.server.routes[engine];
      await page.tap('#robot :text("Try again")');
      await until('#robot .pace', 0.3);
    });
  });

  describe('on a phone', () => {
    test('a drag topples the pole', async () => {
      await visitor.open('#balance', PHONE);
      await until('#balance .upright', 0.5);
      await visitor.touch('#balance .stage', [0.5, 0.3], [0.85, 0.4]);
      await until('#balance .falls', 1);
    });

    test('a finger drags the pendulum down, and beside it scrolls the page', async () => {
      await visitor.open('#swing', PHONE);
      await until('#swing .upright', 1);
      const before = await scrolled();
      const lift = await visitor.touch('#swing .stage', [0.5, 0.17], [0.53, 0.9]);
      await until('#swing .upright', 0, 0);
      expect(await scrolled()).toBe(before);
      await lift();
      await visitor.touch('#swing .stage', [0.04, 0.2], [0.04, 0.9]);
      await visitor.page.waitForFunction((before) => scrollY < before, before);
    });

    test('the stick steers the robot, and a swipe floors it', async () => {
      await visitor.open('#robot', PHONE);
      const before = await scrolled();
      const letGo = await visitor.touch('#robot .stick', [0.5, 0.5], [0.5, 0.99]);
      await until('#robot .pace', -1, -0.6);
      expect(await scrolled()).toBe(before);
      await letGo();
      const lift = await visitor.touch('#robot .stage', [0.98, 0.4], [0.02, 0.4]);
      await lift();
      await until('#robot .falls', 1);
    });

    test('the header leads to every section, and nothing is wider than the screen', async () => {
      const page = await visitor.open('#balance', { ...PHONE, viewport: { width: 320, height: 640 } });
      for (const link of await page.locator('nav a').all()) {
        const { x, width } = await link.boundingBox();
        expect(x >= 0 && x + width <= 320).toBe(true);
      }
      await page.tap('nav :text("Your file")');
      await page.tap('#own .sample:text("pendulum.onnx")');
      const name = page.locator('#own td:text-is("policy.action_net.weight")');
      const lines = await name.evaluate((cell) => {
        const range = document.createRange();
        range.selectNodeContents(cell);
        return range.getClientRects().length;
      });
      expect(lines).toBe(1);
      expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(320);
    });
  });

  test('Tab through the header leaves the page where it is', async () => {
    const page = await visitor.open('#crowd');
    const before = await scrolled();
    await page.focus('.brand');
    for (let i = 0; i < 8; i++) await page.keyboard.press('Tab');
    expect(await scrolled()).toBe(before);
  });

  test('with reduced motion it starts paused, and a pause takes no shoves', async () => {
    const page = await visitor.open('#crowd', { ...DESKTOP, reducedMotion: 'reduce' });
    expect(await text('#pause')).toBe('Play');
    await page.press('#crowd .size', 'Home');
    await page.click('#pause');
    await frames(5);
    await page.click('#pause');
    await page.press('#crowd .size', 'End');
    await untilText('#crowd .standing', '2,000 of 2,000');

    await visitor.scrollTo('#balance');
    for (let i = 0; i < 10; i++) await page.press('#balance .stage', 'ArrowRight');
    expect(await page.isDisabled('#balance button.right')).toBe(true);
    await page.click('#pause');
    await until('#balance .upright', 2);
    expect(await number('#balance .falls')).toBe(0);
  });

  test("it follows the system's theme, and remembers the visitor's", async () => {
    const page = await visitor.open('#balance', { ...DESKTOP, colorScheme: 'dark' });
    const brightness = () =>
      page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]));
    expect(await brightness()).toBeLessThan(50);
    await page.press('#theme', 'Enter');
    await page.reload();
    expect(await brightness()).toBeGreaterThan(200);
  });
});
