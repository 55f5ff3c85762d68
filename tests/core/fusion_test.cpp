// Fused graphs on the fast kernels, against the reference kernels. Every tensor has storage of its own here,
// so the sanitizers see any read past the padding and any write past the end.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "graph/evaluate.h"
#include "graph/ops.h"
#include "graph/scope.h"
#include "graph/walk.h"
#include "runtime/fast_kernels.h"
#include "transforms/fusion/fused_primitives.h"
#include "transforms/optimise.h"

namespace reflexarc {
namespace {

class Fusion : public testing::Test {
 protected:
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }

  Tensor noise(const Shape& shape) {
    Vector<double> values(elementCount(shape));
    for (double& value : values) value = static_cast<double>(between(-1000, 1000)) / 997;
    return Tensor::fromReals(Dtype::Float32, shape, values);
  }

  Value input(const Tensor& tensor) {
    Value value = placeholder(tensor.type());
    inputs_[value.key()] = tensor;
    return value;
  }

  Value input(const Shape& shape) { return input(noise(shape)); }
  Value weights(const Shape& shape) { return constant(noise(shape)); }
  Value operand(const Shape& shape) { return between(0, 1) == 0 ? input(shape) : weights(shape); }

  Dims shuffledAxes(size_t rank) {
    Dims order = dimRange(0, static_cast<int64_t>(rank));
    for (size_t i = 1; i < rank; ++i) std::swap(order[i], order[between(0, static_cast<int64_t>(i))]);
    return order;
  }

  /// Runs the fused graph, and gives the names of the steps that a call would take.
  std::string check(const Value& root) {
    const Value fused = optimise({root}, true)[0];
    KnownTensors known = inputs_;
    std::string steps;
    for (const Node* node : sortedNodes({fused})) {
      if (node->is(prim::kPlaceholder)) continue;
      run(*node, known);
      const bool isFree = node->isStatic || node->is(prim::kReshape) || node->is(prim::kSlice);
      if (!isFree) steps += (steps.empty() ? "" : " ") + std::string(node->primitive->name);
    }
    const Tensor expected = evaluate(root, inputs_);
    expectClose(known[fused.key()], expected, steps);
    expectClose(evaluate(fused, inputs_), expected, "decomposed " + steps);
    return steps;
  }

  Value randomStep(const Value& x);

 private:
  static void run(const Node& node, KnownTensors& known) {
    if (node.is(prim::kConstant) || node.is(prim::kReshape)) {
      const Tensor& source = node.inputs.empty() ? node.attributes.tensor : known[node.inputs[0].key()];
      known[Value(node, 0).key()] = source.reshaped(node.type().shape);
      return;
    }
    Tensors operands;
    for (const Value& value : node.inputs) operands.push_back(known[value.key()]);
    for (const Value& value : node.outputs()) {
      const Tensor& output = known[value.key()] = Tensor(value.dtype(), value.shape());
      std::memset(output.data(), kUntouched, output.byteCount() + kStoragePadding);
      operands.push_back(output);
    }
    Kernel kernel = fastKernel(node);
    if (!kernel && node.primitive->reference != nullptr) kernel = node.primitive->reference(node);
    if (!kernel) {
      operands.resize(node.inputs.size());
      const Tensors outputs = evaluate(node, operands);
      for (size_t i = 0; i < outputs.size(); ++i) known[Value(node, i).key()] = outputs[i];
      return;
    }
    if (!allOutputsEmpty(node)) runKernel(node, kernel, operands);
    for (const Value& value : node.outputs()) {
      const uint8_t* end = known[value.key()].data() + value.type().byteCount();
      EXPECT_EQ(std::count(end, end + kStoragePadding, kUntouched), kStoragePadding) << node.description();
    }
  }

  static void expectClose(const Tensor& got, const Tensor& expected, const std::string& steps) {
    ASSERT_EQ(got.type().text(), expected.type().text()) << steps;
    for (size_t i = 0; i < expected.size(); ++i) {
      if (got.real(i) == expected.real(i)) continue;
      ASSERT_NEAR(got.real(i), expected.real(i), 1e-4 * (1 + std::abs(expected.real(i))))
          << steps << ": element " << i << " of " << got.type().text();
    }
  }

  /// As floats these bytes are NaN, which shows if a lane past the end reaches a result.
  static constexpr uint8_t kUntouched = 0xff;
  ScopeChange lowering_{Stage::Lowering};
  std::mt19937 random_{7};  // NOLINT(bugprone-random-generator-seed)
  KnownTensors inputs_;
};

Value Fusion::randomStep(const Value& x) {
  const int64_t axis = between(0, static_cast<int64_t>(x.rank()) - 1);
  const int64_t size = x.dim(axis);
  Shape smaller = x.shape();
  for (int64_t& each : smaller) each = between(0, 1) == 0 ? 1 : each;
  const auto along = [&](int64_t amount) { return insertDim(Dims(x.rank() - 1), axis, amount); };
  switch (between(0, 17)) {
    case 0:
      return ops::permute(x, shuffledAxes(x.rank()));
    case 1:
      return ops::reshape(x, pickDims(x.shape(), shuffledAxes(x.rank())));
    case 2:
      return ops::slice(x, axis, between(0, size - 1), size, between(1, 2));
    case 3:
      return ops::flip(x, axis);
    case 4:
      return ops::concat({ops::tanh(x), operand(x.shape())}, axis);
    case 5:
      return ops::pad(x, along(between(0, 2)), along(between(0, 2)), ops::PadMode::Constant, 0.5);
    case 6:
      return x + operand(smaller);
    case 7:
      return ops::broadcastTo(operand(smaller), x.shape()) - x;
    case 8:
      return ops::elu(x * operand(smaller), 0.5);
    case 9:
      return ops::where(ops::lt(input(smaller), 0.0), operand(smaller), x);
    case 10:
      return ops::relu(ops::matmul(x, operand({x.dim(-1), between(1, 19)})) + operand({1}));
    case 11:
      return ops::silu(ops::matmul(operand({between(1, 9), x.dim(-2)}), x));
    case 12:
      return ops::mean(x, {axis}, true) + ops::max(x, {0, -1}, true);
    case 13:
      return ops::softmax(x, axis);
    case 14:
      return ops::take(x, ops::integers({between(-size, size - 1), between(0, size - 1), 0}), axis);
    case 15:
      return ops::scatterNd(x, ops::reshape(ops::integers({between(0, x.dim(0) - 1), 0}), {2, 1}),
                            operand(insertDim(subDims(x.shape(), 1), 0, 2)),
                            static_cast<ops::Combine>(between(0, 1)));
    case 16:
      return x + ops::matmul(ops::sigmoid(x), operand({x.dim(0), x.dim(-1), x.dim(-1)}));
    default:
      return ops::leakyRelu(x, operand(smaller));
  }
}

TEST_F(Fusion, RandomGraphsKeepTheirResults) {
  for (int graph = 0; graph < 150; ++graph) {
    SCOPED_TRACE(graph);
    Value x = input({between(1, 3), between(1, 6), between(1, 11)});
    for (int step = 0; step < 5; ++step) x = randomStep(x);
    check(x);
  }
}

TEST_F(Fusion, ProductsStayInsideTheirBuffers) {
  for (const int64_t rows : {1, 2, 3, 5, 6}) {
    for (const int64_t columns : {1, 3, 4, 5, 9, 17, 33, 57}) {
      const int64_t depth = between(1, 7);
      const Value product = ops::matmul(input({rows, depth}) + 1.0, input({depth, columns}));
      check(ops::tanh(product + input({columns}) + input({rows, columns})));
    }
  }
}

TEST_F(Fusion, RandomWindowsKeepTheirResults) {
  for (int trial = 0; trial < 120; ++trial) {
    SCOPED_TRACE(trial);
    const int64_t groups = between(1, 3);
    const int64_t from = between(0, 1) == 0 ? 1 : between(2, 3);
    const int64_t to = between(0, 1) == 0 ? 1 : between(2, 9);
    Shape shape{between(1, 2), groups * from};
    Window window;
    for (int64_t axis = between(1, 2); axis > 0; --axis) {
      window.size.push_back(between(1, 3));
      window.stride.push_back(between(1, 4));
      window.dilation.push_back(between(1, 2));
      window.padBefore.push_back(between(0, 1));
      window.padAfter.push_back(between(trial % 4 == 1 ? -2 : 0, 1));
      shape.push_back(between(5, 6));
    }
    const Value x = input(shape);
    const Value bias = operand({groups * to});
    if (trial % 4 == 0)
      check(ops::conv(x, operand(joinDims({groups * to, from}, window.size)), bias, window, groups));
    if (trial % 4 == 1) {
      check(ops::convTranspose(x, operand(joinDims({groups * from, to}, window.size)), bias, window, groups));
    }
    if (trial % 4 == 2) check(ops::maxPool(x, window) + ops::sumPool(x, window));
    if (trial % 4 == 3) check(ops::unfold(x, window));
  }
}

TEST_F(Fusion, RowKernelsStayInsideTheirBuffers) {
  for (const int64_t length : {1, 3, 4, 6, 17, 1030}) {
    const Value x = input({2, length}) * 3.0;
    check(ops::logSoftmax(x) + ops::layerNorm(x, 1, {}, {}, 1e-2));
    check(ops::argMin(x, 1));
    check(ops::sum(ops::transpose(x) * input({length, 2}), {0}) + ops::min(x, {1}));
    const Values state = ops::lstmCell(input({2, 4 * length}), x);
    check(ops::gruCell(input({2, 3 * length}), input({2, 3 * length}), state[0] + state[1]));
  }
}

TEST_F(Fusion, ALayerIsOneStep) {
  const Value x = input({3, 10});
  EXPECT_EQ(check(ops::silu(ops::linear(x, weights({10, 10}), weights({10})) + x)), "product");
  EXPECT_EQ(check(ops::elu(ops::matmul(x, weights({4, 10, 9})) + weights({4, 1, 9}))), "product");
  EXPECT_EQ(check(ops::matmul(weights({7, 10}), input({10, 1}))), "product");
  EXPECT_EQ(check(ops::clamp((x - weights({10})) / 0.3, -1.0, 1.0)), "elementwise");
}

TEST_F(Fusion, AValueWithTwoUsersIsComputedOnce) {
  const Value product = ops::matmul(input({3, 10}), weights({10, 12}));
  const Value flat = ops::reshape(product, {-1});
  EXPECT_EQ(check(ops::tanh(flat) * ops::reshape(ops::relu(product), {-1})),
            "product elementwise elementwise");
}

TEST_F(Fusion, ConvolutionsChangeLayoutOnlyAtTheEnds) {
  const auto batchNorm = [&](const Value& x) {
    const Shape shape{x.dim(1), 1, 1};
    return (x - weights(shape)) / (weights(shape) + 2.0) * weights(shape) + weights(shape);
  };
  Value x = ops::relu(batchNorm(ops::conv(input({2, 3, 7, 7}), weights({6, 3, 2, 2}), weights({6}), {})));
  x = ops::maxPool(x, {.size = {2}, .stride = {2}});
  EXPECT_EQ(check(ops::relu(batchNorm(ops::conv(x, weights({5, 6, 1, 1}), {}, {})))),
            "copy product taps product copy");
  // A transposed one multiplies first, then gathers and adds up what reaches each output.
  EXPECT_EQ(check(ops::relu(batchNorm(ops::convTranspose(x, weights({6, 5, 1, 1}), {}, {}, 2)))),
            "copy product taps product copy taps elementwise copy");
}

TEST_F(Fusion, FindsASpelledOutLayerNorm) {
  const Value x = input({3, 10});
  const Value centred = x - ops::mean(x, {-1}, true);
  EXPECT_EQ(check(centred / ops::sqrt(ops::mean(ops::pow(centred, 2.0), {-1}, true) + 1e-5)), "normalize");
}

TEST_F(Fusion, ALayerNormTakesAScaleAndShiftOnlyAlongItsRows) {
  const Value x = input({5, 7});
  EXPECT_EQ(check(ops::layerNorm(x, 1, weights({7}), weights({7}), 1e-5)), "layerNorm");
  EXPECT_EQ(check(ops::layerNorm(x, 1, input({1, 7}), input({7}), 1e-5)), "layerNorm");
  EXPECT_EQ(check(ops::layerNorm(x, 1, weights({5, 1}), weights({7}), 1e-5)), "normalize elementwise");
  EXPECT_EQ(check(ops::layerNorm(x, 1, weights({7}), input({5, 7}), 1e-5)), "normalize elementwise");
}

TEST_F(Fusion, AnIndexOutOfRangeStillFails) {
  const Value x = input({3, 4});
  EXPECT_THROW(check(ops::take(x, ops::integers({1, 2, 3}), 0)), Error);
  EXPECT_THROW(check(ops::take(x, input(Tensor::fromIntegers(Dtype::Int64, {1}, {-5})), 1)), Error);
}

}  // namespace
}  // namespace reflexarc
