export default ({ files, joined, withCompanions }) => [
  ...files(/^tensorflow.graphs.\w+\.pb$/),
  ...['counter', 'session', 'table'].map((name) =>
    joined(
      ['saved_model.pb', 'index', 'data-00000-of-00001'].flatMap((end) =>
        files(new RegExp(`^tensorflow.graphs.${name}\\b.*${end}$`)),
      ),
    ),
  ),
  ...['policy-js', 'recurrent-js'].map((name) =>
    joined(withCompanions(`tensorflow/graphs/${name}/model.json`, `tensorflow/graphs/${name}/group`)),
  ),
];
