const fs = require('node:fs');
const { pendulum } = require('./expected.json');

test.each(['reflexarc', 'reflexarc/inline'])('%s runs a policy from a path and from bytes', async (name) => {
  const session = await require(name).createSession();
  for (const source of ['pendulum.onnx', fs.readFileSync('pendulum.onnx')]) {
    const { torque } = session.makeCallable(await session.load(source))({
      obs: new Float32Array(pendulum.obs),
    });
    expect(torque.data).toBeInstanceOf(Float32Array);
    expect(torque.data[0]).toBeCloseTo(pendulum.torque, 5);
  }
});

test('it reads a Stable-Baselines3 zip', async () => {
  const { cartpole } = require('./expected.json');
  const session = await require('reflexarc').createSession();
  const act = session.makeCallable(await session.load('cartpole-late.zip'));
  expect([...act({ obs: cartpole.obs }).action.data]).toEqual(cartpole.late.action);
});
