const library = require('reflexarc');

const agentBits = require('./deterministic-models.cjs');
const {
  describeChromium,
  describeFirefox,
  evaluateInFirefox,
  launchChromium,
  serve,
} = require('./support.js');

const AGENTS = 71;
const IN_PAGE = `async () => (${agentBits})(await import('/dist/index.js'), 0, ${AGENTS})`;

let inNode, server;
beforeAll(async () => {
  inNode = await agentBits(library, 0, AGENTS);
  server = await serve();
});
afterAll(() => server.close());

test.each([
  [0, 1],
  [70, 1],
  [3, 2],
  [9, 3],
  [62, 6],
  [1, 17],
])('agents from %i get the same bits in a batch of %i', async (first, count) => {
  for (const [name, agents] of Object.entries(await agentBits(library, first, count))) {
    expect(agents).not.toEqual(inNode[name].slice(20, 20 + count));
    expect({ [name]: agents }).toEqual({ [name]: inNode[name].slice(first, first + count) });
  }
});

describeChromium('Chromium', () => {
  test('gives the bits that Node gives', async () => {
    const browser = await launchChromium();
    try {
      const page = await browser.newPage();
      await page.goto(`${server.url}/blank.html`);
      expect(await page.evaluate(`(${IN_PAGE})()`)).toEqual(inNode);
    } finally {
      await browser.close();
    }
  });
});

describeFirefox('Firefox', () => {
  test('gives the bits that Node gives', async () => {
    expect(await evaluateInFirefox(server, IN_PAGE, null)).toEqual(inNode);
  }, 120_000);
});
