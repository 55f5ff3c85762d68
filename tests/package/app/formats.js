/** Runs the Keras policy once, and gives its action or the error. */
export async function runKeras({ createSession }, source, obs, options) {
  const session = await createSession(options);
  try {
    return [...session.makeCallable(await session.load(source))(obs).action.data];
  } catch (error) {
    return `${error.code}: ${error.message}`;
  }
}
