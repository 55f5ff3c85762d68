// ONNX's Attention as its specification stands since 1.23.
const { expectClose, useSession } = require('../core/support.js');
const { onnxFile } = require('../support/onnx-writer.js');

const fixture = useSession();

/** All scores are 0, so each query gives the mean of the values that it sees: here 1, 2 and 6. */
async function attend(operands, attributes, inputs, given) {
  const weights = {
    q: { shape: [1, 1, 2, 1], data: [0, 0] },
    v: { shape: [1, 1, 3, 1], data: [1, 2, 6] },
  };
  const nodes = [[`y = Attention(q, v, v, ${operands})`, attributes]];
  const model = await fixture.session.load(
    onnxFile({ opset: 24, inputs, outputs: { y: null }, weights, nodes }),
  );
  return fixture.session.makeCallable(model)(given).y;
}

test('a query that may see nothing gives zeros', async () => {
  expectClose(await attend('mask', {}, { mask: ['bool', 2, 3] }, { mask: [0, 0, 0, 1, 0, 1] }), [0, 3.5]);
  const mask = [0, 0, 0, -Infinity, -Infinity, -Infinity];
  expectClose(await attend('mask', {}, { mask: ['float32', 2, 3] }, { mask }), [3, 0]);
});

test.each([
  [3, [1.5, 3]],
  [2, [1, 1.5]],
  [1, [0, 1]],
])('causal queries are the last of %d valid keys', async (valid, expected) => {
  expectClose(
    await attend(', , , valid', { is_causal: 1 }, { valid: ['int64', 1] }, { valid: [valid] }),
    expected,
  );
});
