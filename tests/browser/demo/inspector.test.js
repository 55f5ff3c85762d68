// What the demo makes of a visitor's text and file names, without a page.
const { demoModule } = require('./modules.js');

describe('typed values', () => {
  const { wordsOf } = demoModule('inspector/numbers');

  test.each([
    ['0,5 1', 3, '0.5 1'],
    ['0,5; -1,25; 3', 3, '0.5 -1.25 3'],
    ['0,5, 1,5', 2, '0.5 1.5'],
    ['0,5', 1, '0.5'],
    ['0,5', 3, '0.5'],
    ['0,5\n1,5', 2, '0.5 1.5'],
    ['0,5', 2, '0 5'],
    ['1,234 0,5', 2, '1.234 0.5'],
    ['"0,5","1,5"', 2, '0.5 1.5'],
    ['−0.5\u00a0１', 2, '-0.5 1'],
    ['Float32Array(2) [ 1, 2 ]', 2, '1 2'],
    ['Parameter containing:\ntensor([1., 2.], requires_grad=True)', 2, '1. 2.'],
    ['1,2,3', 3, '1 2 3'],
    ['1,2\n3,4', 4, '1 2 3 4'],
    ['[[1,2], [3,4]]', 4, '1 2 3 4'],
    ['[1,2]', 3, '1 2'],
    ['0.5,1.5,-2,1e-3', 4, '0.5 1.5 -2 1e-3'],
    ['1,2,-3', 2, '1 2 -3'],
    ['0.1,0.2, 0.3', 3, '0.1 0.2 0.3'],
    ['[[0,0,0.1,0.5],[0,0,-0.1,-0.5]]', 8, '0 0 0.1 0.5 0 0 -0.1 -0.5'],
    ['[ 1.  -2.5e-01  nan]', 3, '1. -2.5e-01 nan'],
    [
      "tensor([[ 0.5000, -1.0000]], device='cuda:0', dtype=torch.float16, grad_fn=<AddBackward0>)",
      2,
      '0.5000 -1.0000',
    ],
    ['array([ True, False])', 2, 'True False'],
    ['array([[1., 2.],\n       [3., 4.]], shape=(2, 2), dtype=float32)', 4, '1. 2. 3. 4.'],
    ['[np.float32(0.5), np.float32(-inf)]', 2, '0.5 -inf'],
    ['<tf.Tensor: shape=(2,), dtype=float32, numpy=array([1., 2.], dtype=float32)>', 2, '1. 2.'],
    ['tf.Tensor([1. 2.], shape=(2,), dtype=float32)', 2, '1. 2.'],
  ])('%j for %i values is %s', (typed, count, words) => {
    expect(wordsOf(typed, count).words.join(' ')).toBe(words);
  });

  test.each([
    ['0,5 1.5', /decimal/],
    ['1,2,3 4,5', /decimal/],
    ['1, (2.5), 3', /negative/],
    ['1,500 2,250 3', /thousands/],
    ['tensor([1., 2., ..., 9.])', /tolist/],
  ])('%j is refused', (typed, cause) => {
    expect(() => wordsOf(typed, 3)).toThrow(cause);
  });
});

describe('a field', () => {
  const { readEntry } = demoModule('inspector/entry');
  const read = (dtype, shape, values) => readEntry({ name: 'x', dtype, shape: [null, null] }, shape, values);

  test.each([
    ['1, ?', '0,5 1 2', [1, 3]],
    ['2, ?', '1 2 3 4 5 6', [2, 3]],
    ['torch.Size([2, 4])', '0', [2, 4]],
    ['2x4', '0', [2, 4]],
  ])('the shape %j with the values %j is %j', (shape, values, sizes) => {
    expect(read('float32', shape, values).shape).toEqual(sizes);
  });

  test.each([
    ['float32', '1, ?', '0', /size free/],
    ['float32', '1, ?', '[[1, 2], [3, 4]]', /size free/],
    ['float32', '?, ?', '1 2 3 4', /size free/],
    ['float32', '1, ?', '0,5', /decimal/],
    ['float32', '1, 2', 'obs 1 2', /"obs" is not a number/],
    ['int64', '', '16,000', /thousands/],
    ['int64', '', '16.000', /whole number/],
    ['int64', '', '16 000', /1 value, but there are 2/],
  ])('%s of shape %j refuses %j', (dtype, shape, values, cause) => {
    expect(() => read(dtype, shape, values)).toThrow(cause);
  });
});

describe('files', () => {
  const { chooseNext } = demoModule('inspector/choice');
  const filesOf = (names) => new Map(names.split(' ').map((name) => [name, { size: name.length }]));
  /** Every pick but the last lacks a companion. */
  const afterPicks = (picks) =>
    picks.reduce((last, names) => chooseNext(filesOf(names), last, true), undefined);

  test.each([
    [
      ['LICENSE variables/variables.index variables/variables.data-00000-of-00001'],
      'variables/variables.index',
    ],
    [['m/variables/variables.index m/fingerprint.pb m/saved_model.pb'], 'm/saved_model.pb'],
    [['checkpoint ckpt-9.index ckpt-10.index ckpt-8.index'], 'ckpt-10.index'],
    [['LICENSE parameters.pkl'], 'parameters.pkl'],
    [['saved_model.pb', 'variables.index'], 'saved_model.pb'],
    [['a.onnx', 'b.onnx'], 'b.onnx'],
  ])('of %j it starts from %s', (picks, entry) => {
    expect(afterPicks(picks).entry).toBe(entry);
  });

  test.each([
    [
      ['a_100_steps.zip a_200_steps.zip a_vecnormalize_100_steps.pkl a_vecnormalize_200_steps.pkl'],
      'a_vecnormalize_200_steps.pkl',
    ],
    [['run/agent.zip run/agent/vecnormalize.pkl run/replay_buffer.pkl'], 'run/agent/vecnormalize.pkl'],
    [['runs/a/agent.zip runs/b/agent.zip runs/b/vecnormalize.pkl'], undefined],
    [['stats.pkl', 'agent.zip'], 'stats.pkl'],
    [['agent.zip stats.pkl', 'agent.zip'], undefined],
  ])('of %j it normalises by %s', (picks, normalize) => {
    expect(afterPicks(picks).normalize).toBe(normalize);
  });

  test('a companion that is picked next joins the folder of its model', () => {
    expect([...afterPicks(['run/a.onnx', 'a.onnx.data']).files.keys()]).toEqual([
      'run/a.onnx',
      'run/a.onnx.data',
    ]);
  });
});
