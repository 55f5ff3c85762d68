const figure = (number) =>
  Number(number.toPrecision(3)).toLocaleString('en-US', { maximumFractionDigits: 3 });
const ratio = (number) => `${number.toFixed(number < 10 ? 2 : 1)}×`;
const megabytes = (bytes) => (bytes === undefined ? '' : (bytes / 1e6).toFixed(bytes < 1e7 ? 2 : 1));
const fastestPeer = ({ onnx, litert }) => Math.min(onnx.median, litert?.median ?? Infinity);
const lead = (times) => fastestPeer(times) / times.ours.median;

/** The first `textColumns` columns are aligned left. */
function table(headings, rows, textColumns = 1) {
  const rule = headings.map((_, column) => (column < textColumns ? '---' : '---:'));
  return [headings, rule, ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

function speedTable(results) {
  const spread = (time) => (time ? `${figure(time.median)} (${figure(time.p99)})` : '');
  return table(
    ['model', 'what it is', 'reflexarc', 'onnxruntime-web', 'LiteRT.js', 'lead', 'plain build'],
    results.map(({ name, about, times }) => [
      name,
      about,
      spread(times.ours),
      spread(times.onnx),
      spread(times.litert),
      ratio(lead(times)),
      spread(times.plain),
    ]),
    2,
  );
}

function batchTable(results, ceiling) {
  const cells = ({ flops }, times, factor) => {
    const rate = (flops * factor) / times.ours.median / 1000;
    const share = flops ? `${rate.toFixed(0)} (${((100 * rate) / ceiling).toFixed(0)}%)` : '';
    return factor === 1 ? [share] : [figure(times.ours.median), ratio(lead(times)), share];
  };
  return table(
    ['model', 'GFLOP/s', '10×: µs', 'lead', 'GFLOP/s', '100×: µs', 'lead', 'GFLOP/s'],
    results.map((result) => [
      result.name,
      ...cells(result, result.times, 1),
      ...result.larger.flatMap(({ factor, times }) => cells(result, times, factor)),
    ]),
  );
}

function startTable(results) {
  return table(
    [
      'model',
      'start, ms',
      'onnxruntime-web',
      'LiteRT.js',
      'weights, MB',
      'held, MB',
      'heap, MB',
      'onnxruntime-web',
    ],
    results.map(({ name, weightBytes, starts: { ours, onnx, litert } }) => [
      name,
      ...[ours, onnx, litert].map((start) => start?.milliseconds.toFixed(0) ?? ''),
      ...[weightBytes, ours.modelBytes, ours.heapBytes, onnx.heapBytes].map(megabytes),
    ]),
  );
}

function compiledTable(results) {
  return table(
    [
      'model',
      'µs',
      "share of the plain build's time",
      'code, KB',
      'start, ms',
      'sooner than onnxruntime-web',
    ],
    results.map(({ name, times, codeBytes, starts }) => [
      name,
      figure(times.compiled.median),
      (times.compiled.median / times.plain.median).toFixed(2),
      (codeBytes / 1000).toFixed(0),
      starts.compiled.milliseconds.toFixed(0),
      ratio(starts.onnx.milliseconds / starts.compiled.milliseconds),
    ]),
  );
}

function comparisonTable(comparisons) {
  return table(
    ['this', 'against', 'µs', 'against, µs', 'share of the time'],
    comparisons.map(([what, against, times]) => [
      what,
      against,
      figure(times.with.median),
      figure(times.without.median),
      (times.with.median / times.without.median).toFixed(2),
    ]),
    2,
  );
}

export function markdown({ machine, ceiling, download, results, comparisons }) {
  const scalable = results.filter(({ larger }) => larger.length > 0);
  const losses = results.flatMap(({ name, times, larger }) =>
    [{ factor: 1, times }, ...larger]
      .filter((run) => lead(run.times) < 1)
      .map(({ factor }) => (factor === 1 ? name : `${name} at ${factor} times the batch`)),
  );
  return [
    `Measured on ${machine}.`,
    '### One call',
    'Microseconds: the median, and in brackets the 99th percentile. The lead is over the faster peer.',
    speedTable(results),
    `Cases that a peer wins, here or at a larger batch: ${losses.join(', ') || 'none'}.`,
    scalable.length > 0 && [
      '### Throughput, and 10 and 100 times the batch',
      `Percentages are of this machine's ceiling, ${ceiling.toFixed(0)} GFLOP/s.`,
      batchTable(scalable, ceiling),
    ],
    '### Start and memory',
    `The download is ${(download / 1000).toFixed(0)} KB gzipped, JavaScript and wasm together.`,
    startTable(results),
    '### Compiled models',
    'Code is `reflexarc/run` and the file without its weights and plans, gzipped.',
    compiledTable(results),
    comparisons && ['### Ensembles, crowds and fading state', comparisonTable(comparisons)],
  ]
    .flat()
    .filter(Boolean)
    .join('\n\n');
}

/** Bars of the time that a call takes, as a share of the faster peer's. */
export function chart({ results }) {
  const [left, span, top, pitch] = [110, 420, 56, 44];
  const height = top + pitch * results.length;
  const bar = (y, colour, share, microseconds, suffix = '') =>
    `<rect x="${left}" y="${y}" width="${(span * share).toFixed(1)}" height="15" fill="${colour}"/>` +
    `<text x="${(left + span * share + 6).toFixed(1)}" y="${y + 12}">${figure(microseconds)} µs${suffix}</text>`;
  const [OURS, PEER] = ['#0b6bcb', '#b4bac2'];
  const rows = results.map(({ name, times }, index) => {
    const y = top + pitch * index;
    const peer = fastestPeer(times) === times.onnx.median ? 'onnxruntime-web' : 'LiteRT.js';
    const slower = Math.max(times.ours.median, fastestPeer(times));
    return [
      `<text x="${left - 10}" y="${y + 20}" text-anchor="end" font-weight="600">${name}</text>`,
      bar(y, OURS, times.ours.median / slower, times.ours.median, `, ${ratio(lead(times))} as fast`),
      bar(y + 17, PEER, fastestPeer(times) / slower, fastestPeer(times), `, ${peer}`),
    ].join('');
  });
  const key = (x, colour, label) =>
    `<rect x="${x}" y="32" width="12" height="12" fill="${colour}"/><text x="${x + 17}" y="43">${label}</text>`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 ${height}" width="720" role="img" font-family="sans-serif" font-size="13" fill="#1f2328">`,
    '<title>The time of one call in reflexarc and in the faster peer</title>',
    `<rect width="720" height="${height}" fill="#fff"/>`,
    `<text x="${left}" y="20" font-weight="600">Median time of one call; each model has its own scale</text>`,
    key(left, OURS, 'reflexarc') + key(left + 100, PEER, 'the faster peer'),
    ...rows,
    '</svg>\n',
  ].join('\n');
}
