// Replays the cases that the scripts in tests/fixtures/tensorflow wrote with TensorFlow and TFLite.
const { createSession } = require('reflexarc');

const { casesIn, expectOutputs } = require('./support.js');

let session;
beforeAll(async () => {
  session = await createSession();
});
afterAll(() => session.close());

describe.each(['graphs', 'lite'])('%s', (folder) => {
  test.each(casesIn(folder))('%s', async (_, { file, options, atol, steps }) => {
    const act = session.makeCallable(await session.load(file, options));
    // The second episode shows that a reset returns to the stored state.
    for (let episode = 0; episode < 2; episode++, act.reset()) {
      for (const { inputs, outputs } of steps) expectOutputs(act(inputs), outputs, atol);
    }
  });
});
