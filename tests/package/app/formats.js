/** Runs the Keras policy once, and gives its action or the error. */
export async function runKeras({ createSession }, source, obs, options) {
  const session = await createSession(options);
  try {
    return [...session.makeCallable(await session.load(source))(obs).action.data];
  } catch (error) {
    return `${error.code}: ${error.message}`;
  }
}

/** Runs a model that has one input of four floats, and gives all that it answers. */
export async function runModel({ createSession, nest }, source, options) {
  const session = await createSession(options);
  const answer = session.makeCallable(await session.load(source))([0.5, -1, 2, 0.25]);
  return nest.flatten(answer).flatMap(({ data }) => [...data]);
}
