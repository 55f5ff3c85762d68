// The first inputs of each target in targets.cpp, made from the fixtures.
import fs from 'node:fs';
import path from 'node:path';
import zlib from 'node:zlib';

const FIXTURES = path.join(import.meta.dirname, '../fixtures');
const LARGEST = 20_000;

const read = (name) => fs.readFileSync(path.join(FIXTURES, name));
const names = (pattern) =>
  fs
    .readdirSync(FIXTURES, { recursive: true })
    .filter((name) => pattern.test(name))
    .sort();
const files = (pattern) => names(pattern).map(read);
const joined = (parts) =>
  Buffer.concat(parts.flatMap((part) => [Buffer.from('<next file>'), Buffer.from(part)]).slice(1));
const withCompanions = (name, prefix) => [
  read(name),
  ...names(/./)
    .filter((other) => other.startsWith(prefix))
    .map(read),
];

/** The entries of a zip, each with the offsets of its two CRCs where it has a descriptor. */
function entries(zip) {
  const found = {};
  for (let at = zip.readUInt32LE(zip.length - 6); zip.readUInt32LE(at) === 0x02014b50;) {
    const [nameBytes, extraBytes] = [zip.readUInt16LE(at + 28), zip.readUInt16LE(at + 30)];
    const local = zip.readUInt32LE(at + 42);
    const start = local + 30 + zip.readUInt16LE(local + 26) + zip.readUInt16LE(local + 28);
    const stored = zip.subarray(start, start + zip.readUInt32LE(at + 20));
    found[zip.toString('utf8', at + 46, at + 46 + nameBytes)] = {
      data: zip.readUInt16LE(at + 10) === 8 ? zlib.inflateRawSync(stored) : stored,
      crcs: zip.readUInt16LE(at + 8) & 8 ? [at + 16, start + stored.length + 4] : [],
    };
    at += 46 + nameBytes + extraBytes;
  }
  return found;
}

/** A CRC of zero is not checked, so mutations get further. */
function withoutCrcs(zip) {
  const copy = Buffer.from(zip);
  for (const { crcs } of Object.values(entries(zip))) for (const at of crcs) copy.writeUInt32LE(0, at);
  return copy;
}

function tensorFlowBlock(name) {
  const [index, ...shards] = withCompanions(name, name.replace(/index$/, 'data'));
  const [low, high] = index.subarray(-48);
  return joined([index.subarray(0, (low < 128 ? low : low - 128 + high * 128) - 4), ...shards]);
}

function agent(name) {
  const zip = entries(read(name));
  const data = JSON.parse(zip.data.data);
  const pickles = ['policy_class', 'observation_space', 'action_space'].map((key) =>
    Buffer.from(data[key][':serialized:'], 'base64'),
  );
  const settings = JSON.stringify({ ...data.policy_kwargs, ':serialized:': undefined });
  const normalizer = names(/\.pkl$/).filter((other) => other === name.replace(/zip$/, 'pkl'));
  return joined([settings, ...pickles, withoutCrcs(zip['policy.pth'].data), ...normalizer.map(read)]);
}

const SEEDS = {
  safetensors: () => files(/^formats.*\.safetensors$/),
  zip: () => [
    ...files(/^formats.*(\.npz|(?<!legacy)\.pt)$/).flatMap((zip) => [zip, withoutCrcs(zip)]),
    ...files(/sb3.dqn\.zip$/),
  ],
  pickle: () =>
    files(/^formats.*(legacy\.pt|\.pkl)$/).concat(
      files(/(nested|module).*\.pt$/).map((zip) => Object.values(entries(zip))[0].data),
    ),
  npy: () => [
    ...files(/\.npy(\.gz)?$/),
    ...files(/(stored|objects)\.npz$/).flatMap((zip) => Object.values(entries(zip)).map(({ data }) => data)),
  ],
  text: () => [
    joined(files(/^formats.*(safetensors\.index\.json|part.*safetensors)$/)),
    joined([...files(/^formats.*checkpoint$/), ...files(/^formats.*objects\.(index|data.*)$/).reverse()]),
  ],
  'tensorflow-checkpoint': () => names(/^formats.*\.index$/).map(tensorFlowBlock),
  // The graph is the last tensor, and starts with the root's first child.
  'object-graph': () =>
    files(/^formats.*objects\.data/).map((shard) => shard.subarray(shard.indexOf('model') - 8)),
  json: () => files(/^formats.*\.json$/),
  inflate: () =>
    files(/^formats.*(\.json|\.npy)$/).flatMap((file) =>
      [0, 1, 9].map((level) => zlib.deflateRawSync(file, { level })),
    ),
  onnx: () => names(/\.onnx$/).map((name) => joined(withCompanions(name, `${name}.`))),
  sb3: () => names(/^sb3.[^/]*\.zip$/).map(agent),
};

// Each NAME.seeds.mjs is for the add-on NAME. Its default export gives the seeds, from these helpers.
const ADD_ONS = {};
for (const file of fs.readdirSync(import.meta.dirname).filter((name) => name.endsWith('.seeds.mjs'))) {
  const { default: seeds } = await import(`./${file}`);
  const helpers = { read, names, files, joined, withCompanions, entries, withoutCrcs };
  ADD_ONS[file.replace('.seeds.mjs', '')] = () => seeds(helpers);
}

export const TARGETS = [...Object.keys(SEEDS), ...Object.keys(ADD_ONS)];

export const executableOf = (target) => (target in ADD_ONS ? `fuzz_${target}` : 'fuzz');

export function seedsOf(target) {
  return (ADD_ONS[target] ?? SEEDS[target])().filter((seed) => seed.length <= LARGEST);
}
