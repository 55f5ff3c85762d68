/** Gives a function that runs the pendulum policy once, and a gradient beside it. */
export async function step({ createSession, ops }, source, obs, options) {
  const session = await createSession(options);
  const policy = await session.load(source);
  const act = session.makeCallable(policy);
  const x = session.placeholder({ shape: [] });
  const slope = session.makeCallable({ inputs: x, outputs: ops.gradients(ops.mul(x, x), x) });
  return () => ({ torque: act({ obs }).torque.data[0], slope: slope(3) });
}
