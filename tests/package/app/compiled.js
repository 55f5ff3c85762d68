/** The file of the pendulum's policy. */
export async function compilePolicy({ createSession }, source) {
  const session = await createSession();
  return session.compile(session.makeCallable(await session.load(source), { pick: ['torque'] }));
}
