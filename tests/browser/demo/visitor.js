// The demo as static files under a sub-path, and the ways in which a visitor uses it.
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

const { shell } = require('../../package/install.js');
const { root, serve, useChromium } = require('../support.js');

const BASE = '/some/path/';
const policies = path.join(root, 'demo/public/policies');

// Without a GPU, a quarter of the pixels is drawn much sooner.
const DESKTOP = { viewport: { width: 1200, height: 700 }, deviceScaleFactor: 0.5 };
const PHONE = { ...DESKTOP, viewport: { width: 390, height: 740 }, hasTouch: true, isMobile: true };

/** Has the names of the built `assets`, and the `server` of the test that is running. */
const site = {};

/** Builds the demo before the tests, and serves it afresh for each. */
function useSite() {
  let folder;
  beforeAll(async () => {
    folder = fs.mkdtempSync(path.join(os.tmpdir(), 'reflexarc-demo-'));
    await shell(root, process.execPath, ['node_modules/.bin/vite', 'build', 'demo', '--outDir', folder]);
    site.assets = fs.readdirSync(path.join(folder, 'assets'));
  });
  afterAll(() => fs.rmSync(folder, { recursive: true, force: true }));
  beforeEach(async () => {
    site.server = await serve({ mounts: { [BASE]: folder } });
  });
  afterEach(() => site.server.close());
}

/** The scenes step by the times of their frames, so this runs them faster than life, with the same steps. */
const HASTE = 5;
function hastenFrames(haste) {
  const request = requestAnimationFrame;
  globalThis.requestAnimationFrame = (draw) => request((now) => draw(haste * now));
}

class Visitor {
  problems = [];
  openTab = useChromium();

  /** Opens the page at a section. */
  async arrive(section, device = DESKTOP) {
    this.page = await this.openTab(device);
    this.page.setDefaultTimeout(60_000);
    this.page.on('pageerror', (error) => this.problems.push(error.message));
    await this.page.addInitScript(hastenFrames, HASTE);
    await this.page.goto(site.server.url + BASE + section);
    return this.page;
  }

  /** Also waits until the section has started. */
  async open(section, device) {
    await this.arrive(section, device);
    await this.page.locator(`${section} :is(.card[aria-busy=false], .drop)`).waitFor();
    expect(await this.page.locator('.error:visible').allTextContents()).toEqual([]);
    return this.page;
  }

  scrollTo = (selector) => this.page.locator(selector).evaluate((element) => element.scrollIntoView());
  text = (selector) => this.page.locator(selector).first().textContent();
  number = async (selector) => parseFloat((await this.text(selector)).replaceAll(',', ''));
  untilText = (selector, hasText) => this.page.locator(selector, { hasText }).first().waitFor();

  until = (selector, least, most = Infinity) =>
    this.page.waitForFunction(
      ([selector, least, most]) => {
        const value = parseFloat(document.querySelector(selector)?.textContent.replaceAll(',', ''));
        return value >= least && value <= most;
      },
      [selector, least, most],
    );

  /** Waits until a pole has stayed up for so many seconds more. */
  staysUp = async (section, seconds) =>
    this.until(`${section} .upright`, (await this.number(`${section} .upright`)) + seconds);

  frames = (count) =>
    this.page.evaluate(async (count) => {
      while (count--) await new Promise(requestAnimationFrame);
    }, count);

  /** A point of an element, from fractions of its size. */
  async pointOf(selector, [x, y]) {
    const box = await this.page.locator(selector).boundingBox();
    return { x: box.x + x * box.width, y: box.y + y * box.height };
  }

  async press(selector, place) {
    const { x, y } = await this.pointOf(selector, place);
    await this.page.mouse.move(x, y);
    await this.page.mouse.down();
  }

  /** Drags a finger, which the browser may take for a scroll. Gives the function that lifts it. */
  async touch(selector, from, to) {
    const protocol = await this.page.context().newCDPSession(this.page);
    const send = (type, ...touchPoints) => protocol.send('Input.dispatchTouchEvent', { type, touchPoints });
    const [start, end] = [await this.pointOf(selector, from), await this.pointOf(selector, to)];
    await send('touchStart', start);
    for (const part of [0.2, 0.4, 0.6, 0.8, 1]) {
      await send('touchMove', {
        x: start.x + part * (end.x - start.x),
        y: start.y + part * (end.y - start.y),
      });
    }
    return () => send('touchEnd');
  }

  /** Answers the request for a policy by `handler`, or without one by the file again. */
  route(file, handler) {
    site.server.routes[`${BASE}policies/${file}`] = handler;
  }
}

/** A visitor in Chromium. An uncaught error in the page fails the test. */
function useVisitor() {
  const visitor = new Visitor();
  afterEach(async () => {
    await visitor.page?.close();
    expect(visitor.problems.splice(0)).toEqual([]);
  });
  return visitor;
}

module.exports = { BASE, DESKTOP, PHONE, policies, site, useSite, useVisitor };
