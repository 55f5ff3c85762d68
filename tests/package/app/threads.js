/** How many threads a session got, and whether a large product has the bits that one thread gives. */
export async function tryThreads({ createSession, nn }) {
  const results = [];
  let threads;
  for (const wanted of [1, 2]) {
    const session = await createSession({ seed: 1, threads: wanted });
    const x = session.placeholder({ shape: [null, 300], name: 'a name that is long enough for TextDecoder' });
    const layer = new nn.Linear(session, { inFeatures: 300, outFeatures: 300 });
    const f = session.makeCallable({ inputs: { x }, outputs: layer.forward(x) });
    await session.load('/pendulum.onnx');
    const data = Float32Array.from({ length: 300 * 2000 }, (_, i) => Math.sin(i));
    results.push([1, 2, 3].map(() => f({ x: data }).data).pop());
    threads = session.threads;
    session.close();
  }
  return { threads, isSame: results[0].every((value, i) => value === results[1][i]) };
}
