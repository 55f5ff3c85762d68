import { gunzipSync } from 'node:zlib';

/** Most of a config is about training, which the importer passes by. */
const brief = (json) =>
  JSON.stringify(JSON.parse(json), (key, value) =>
    /initializer|regularizer|constraint|module|registered/.test(key) ? undefined : value,
  );

/** A model for each layer of a Keras 3 config that takes only the model's inputs, as TF.js would hold it. */
function singleLayers(json) {
  const { layers, input_layers } = JSON.parse(brief(json)).config;
  const inputs = layers.filter((layer) => layer.class_name === 'InputLayer');
  const isInput = ([, name]) => inputs.some((input) => input.name === name);
  return layers
    .filter((layer) => [...JSON.stringify(layer).matchAll(/"keras_history":\["(\w+)"/g)].every(isInput))
    .map((layer) => ({ layers: [...inputs, layer], input_layers, output_layers: [layer.name, 0, 0] }))
    .map((config) =>
      JSON.stringify({ modelTopology: { class_name: 'Functional', config }, weightsManifest: [] }),
    );
}

export default ({ read, names, files, joined, entries }) => {
  const unzipped = (pattern) => files(pattern).map((file) => gunzipSync(file));
  const withShards = (name) => {
    const json = brief(gunzipSync(read(name)));
    const shards = JSON.parse(json).weightsManifest.flatMap(({ paths }) => paths);
    return joined([json, ...shards.map((shard) => read(name.replace(/[^/]*$/, shard.replace('./', ''))))]);
  };
  return [
    ...unzipped(/^(formats.hdf5.*|keras.*\.(h5|keras))\.gz$/),
    ...files(/\.msgpack$/),
    ...names(/^keras.*(?<!cases)\.json\.gz$/).map(withShards),
    ...unzipped(/^keras.keras3.(operations|windows|dense)\.keras\.gz$/).flatMap((zip) =>
      singleLayers(entries(zip)['config.json'].data),
    ),
  ];
};
