const fs = require('node:fs');
const { load } = require('reflexarc/run');
const { pendulum } = require('./expected.json');

test('it loads a file from a path and from bytes', async () => {
  for (const source of ['pendulum.wasm', fs.readFileSync('pendulum.wasm')]) {
    const { torque } = (await load(source))({ obs: new Float32Array(pendulum.obs) });
    expect(torque.data).toBeInstanceOf(Float32Array);
    expect(torque.data[0]).toBeCloseTo(pendulum.torque, 5);
  }
});

test('it compiles', async () => {
  const session = await require('reflexarc').createSession();
  const policy = await load(await session.compile(session.makeCallable(await session.load('pendulum.onnx'))));
  expect(policy({ obs: pendulum.obs }).torque.data[0]).toBeCloseTo(pendulum.torque, 5);
});
