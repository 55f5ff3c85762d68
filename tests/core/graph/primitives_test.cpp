// Walks the table of primitives: each has its rules, and they agree with finite differences and with loops.
#include "graph/primitives.h"

#include <gtest/gtest.h>

#include <set>

#include "graph/control.h"
#include "graph/ops.h"
#include "graph/stages.h"
#include "graph/walk.h"
#include "runtime/callable.h"
#include "transforms/batching.h"
#include "transforms/gradients.h"
#include "transforms/specialise.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)
using In = const Values&;
using Tensors = Vector<Tensor>;

struct Example {
  std::string name;
  Vector<Shape> shapes;
  std::function<Value(In)> build;
};

Value indexTable(const Shape& shape, const Dims& values) {
  return constant(Tensor::fromIntegers(Dtype::Int64, shape, values));
}

Value wide(const Value& x) { return cast(x, Dtype::Float64); }

/// For what can only be built while lowering.
Value lowered(In in, const Shape& shape, const std::function<Value(In)>& build) {
  return deferred({"lowered", [=](In values) { return Values{build(values)}; }, {}}, in,
                  {{Dtype::Float64, shape}})[0];
}

Vector<Example> elementwiseExamples() {
  Vector<Example> all;
  using Unary = Value (*)(const Value&);
  for (const Unary function : std::initializer_list<Unary>{
           identity, neg, ops::abs, sign, ops::floor, ops::ceil, ops::round, ops::exp, ops::expm1, ops::sin,
           ops::cos, ops::atan, ops::erf, ops::tanh, sigmoid, relu, softplus}) {
    all.push_back(
        {reflexarc::format("unary {}", all.size()), {{2, 3}}, [=](In x) { return function(x[0]) * x[0]; }});
  }
  for (const Unary function : std::initializer_list<Unary>{ops::sqrt, ops::log, ops::log1p}) {
    all.push_back(
        {reflexarc::format("positive {}", all.size()), {{4}}, [=](In x) { return function(x[0] + 2.0); }});
  }
  using Binary = Value (*)(const Operand&, const Operand&);
  for (const Binary function :
       std::initializer_list<Binary>{add, sub, mul, ops::div, maximum, minimum, ops::fmod, eq, lt, le}) {
    all.push_back({reflexarc::format("binary {}", all.size()), {{2, 1}, {3}}, [=](In x) {
                     return function(x[0], x[1]) * x[0];
                   }});
  }
  all.push_back({"pow", {{2, 1}, {3}}, [](In x) { return ops::pow(x[0] + 2.0, x[1]); }});
  all.push_back({"elu", {{6}}, [](In x) { return elu(x[0], 0.7); }});
  all.push_back({"clamp", {{6}, {}}, [](In x) { return clamp(x[0], x[1] - 1.0, 0.5); }});
  all.push_back({"where", {{2, 3}, {3}}, [](In x) { return where(gt(x[0], 0.0), x[0], x[1]); }});
  return all;
}

Vector<Example> structuralExamples() {
  Vector<Example> all = {
      {"stopGradient", {{3}}, [](In x) { return x[0] * stopGradient(ops::floor(x[0])); }},
      {"straightThrough",
       {{3}},
       [](In x) {
         return applyOne(prim::kStraightThrough, {x[0] * 2.0, x[0] + x[0]});
       }},
      {"example", {{2, 3}}, [](In x) { return applyOne(prim::kExample, {x[0]}); }},
      {"layout",
       {{2, 3, 2}},
       [](In x) {
         return reshape(permute(x[0], {2, 0, 1}), {4, 3});
       }},
      {"broadcast",
       {{2, 1}},
       [](In x) {
         return broadcastTo(x[0], {2, 2, 3});
       }},
      {"slice", {{2, 5}}, [](In x) { return slice(x[0], 1, 4, 0, -2); }},
      {"pad",
       {{2, 3}, {}},
       [](In x) {
         return pad(x[0], {1, -1}, {0, 2}, PadMode::Constant, x[1]);
       }},
      {"concat",
       {{2, 1}, {2, 2}},
       [](In x) {
         return concat({x[0], x[1], x[0]}, 1);
       }},
      {"scan",
       {{2}, {3, 2}, {2}},
       [](In x) {
         const Values results = recordScan({x[0]}, {x[1]}, [&](const Values& now) {
           return Values{ops::tanh(now[0] * x[2] + now[1]), now[0] * now[1]};
         });
         return results[0] * results[1];
       }},
      {"take", {{2, 3}, {2, 2}}, [](In x) { return take(x[0], argMax(x[1], 1), 1); }},
      {"topK", {{2, 4}}, [](In x) { return topK(x[0], 2, 1)[0]; }},
      {"sum",
       {{2, 3, 2}},
       [](In x) {
         return sum(x[0], {0, 2});
       }},
      {"max",
       {{2, 3}},
       [](In x) {
         return max(x[0], {1}) * min(x[0], {0, 1});
       }},
      {"prod", {{2, 5}}, [](In x) { return prod(x[0], {1}); }},
      {"cumSum", {{3, 2}}, [](In x) { return cumSum(x[0], 0); }},
      {"matmul", {{2, 1, 2, 3}, {2, 3, 1}}, [](In x) { return matmul(x[0], x[1]); }},
      {"matmul by one weight", {{2, 2, 3}, {3, 2}}, [](In x) { return matmul(x[0], x[1]); }},
      {"softmax", {{3, 2}}, [](In x) { return softmax(x[0], 0) + logSoftmax(x[0]); }},
      {"normalize", {{2, 4}}, [](In x) { return layerNorm(x[0], 1, {}, {}, 0.1); }},
      {"lstmCell", {{1, 8}, {1, 2}}, [](In x) { return concat(lstmCell(x[0], x[1]), 1); }},
      {"gruCell", {{1, 6}, {1, 6}, {1, 2}}, [](In x) { return gruCell(x[0], x[1], x[2]); }},
      {"unfold",
       {{1, 2, 5}},
       [](In x) {
         return unfold(x[0], {{2}, {2}, {2}});
       }},
      {"fold",
       {{1, 1, 2, 3}},
       [](In x) {
         return applyOne(prim::kFold, x, {prim::Sliding{.window = {{2}, {1}, {1}, {0}, {0}}, .image = {4}}});
       }},
      {"conv",
       {{1, 2, 3, 3}, {2, 1, 2, 2}},
       [](In x) {
         return conv(x[0], x[1], {}, {{}, {2, 1}, {}, {1}, {0}}, 2);
       }},
      {"convTranspose",
       {{2, 2, 2}, {2, 2, 2}},
       [](In x) {
         return convTranspose(x[0], x[1], {}, {{}, {2}, {}, {1}, {-1}}, 2);
       }},
      {"pools",
       {{1, 2, 4}},
       [](In x) {
         return maxPool(x[0], {{2}, {}, {}, {1}}) * avgPool(x[0], {{2}, {}, {}, {1}}, false);
       }},
      {"random",
       {{3}},
       [](In x) { return x[0] * normal(mixKey(argMax(x[0], 0), 1.0), {3}, Dtype::Float64); }},
      {"cond",
       {{3}, {}},
       [](In x) {
         return cond(
             gt(x[1], 0.0), [&] { return Values{x[0] * x[1]}; }, [&] { return Values{ops::sin(x[0])}; })[0];
       }},
      {"loop",
       {{2}, {2}},
       [](In x) {
         return lowered(x, {3, 2}, [](In in) {
           const Values results =
               loop(scalar(3, Dtype::Int64), scalar(1, Dtype::Bool), {in[0]}, [&](In step) {
                 return Values{step[1], ops::sin(step[2] * in[1]), step[2] * wide(step[0])};
               });
           return results[1] + results[0];
         });
       }},
      {"while",
       {{}},
       [](In x) {
         return lowered(x, {}, [](In in) {
           return loop(scalar(50, Dtype::Int64), scalar(1, Dtype::Bool), {ops::abs(in[0])}, [](In step) {
             return Values{lt(step[2], 3.0), step[2] * 1.5};
           })[0];
         });
       }},
  };
  for (const Combine combine :
       {Combine::Replace, Combine::Add, Combine::Multiply, Combine::Max, Combine::Min}) {
    all.push_back({reflexarc::format("scatter {}", static_cast<int>(combine)), {{3, 2}, {3, 2}}, [=](In x) {
                     return scatterNd(x[0], indexTable({3, 1}, {2, 0, 2}), x[1], combine);
                   }});
  }
  return all;
}

Vector<Example> examples() {
  Vector<Example> all = elementwiseExamples();
  for (Example& example : structuralExamples()) all.push_back(std::move(example));
  return all;
}

class Primitives : public testing::Test {
 protected:
  Tensor noise(const Shape& shape) {
    Vector<double> values(elementCount(shape));
    for (double& value : values) value = random.uniform(-1.5, 1.5);
    return Tensor::fromReals(Dtype::Float64, shape, values);
  }

  /// Placeholders and data for an example; inputs in the mask get a leading axis of `batch`.
  void prepare(const Example& example, unsigned mask = 0, int64_t batch = 0) {
    inputs.clear();
    data.clear();
    for (const Shape& shape : example.shapes) {
      data.push_back(noise((mask >> inputs.size() & 1U) != 0 ? insertDim(shape, 0, batch) : shape));
      inputs.push_back(placeholder(data.back().type(), &context));
    }
  }

  std::function<Tensors()> compile(const Values& outputs) {
    CallableDefinition definition;
    definition.inputs = {Structure::list(Vector<Structure>(inputs.size())), inputs};
    definition.positional = true;
    definition.outputs = {Structure::list(Vector<Structure>(outputs.size())), outputs};
    definition.options.onUnusedInput = OnUnusedInput::Ignore;
    return [this, callable = std::make_shared<Callable>(context, definition)] {
      return callable->call({data.begin(), data.end()}).leaves;
    };
  }

  Values gradientsOrZeros(const Value& y) {
    Values found = gradients(y, inputs);
    for (size_t i = 0; i < found.size(); ++i) found[i] = found[i] ? found[i] : fullLike(inputs[i], 0);
    return found;
  }

  Value weighted(const Value& y) { return sum(ops::sin(y) * constant(noise(y.shape())), allAxes(y)); }

  void expectFiniteDifferences(const Value& loss) {
    const Tensors slopes = compile(gradientsOrZeros(loss))();
    const std::function<Tensors()> value = compile({loss});
    constexpr double kStep = 1e-6;
    for (size_t input = 0; input < data.size(); ++input) {
      for (size_t i = 0; i < data[input].size(); ++i) {
        double& x = data[input].data<double>()[i];
        x += kStep;
        const double above = value()[0].real(0);
        x -= 2 * kStep;
        const double slope = (above - value()[0].real(0)) / (2 * kStep);
        x += kStep;
        EXPECT_NEAR(slopes[input].real(i), slope, 1e-5 * (1 + std::abs(slope)))
            << "input " << input << " at " << i;
      }
    }
  }

  Context context;
  Random random{3};
  Values inputs;
  Tensors data;
};

/// Those that a specialised graph can hold before it is fused, but for the ones with tests of their own.
Vector<const Primitive*> allPrimitives() {
  using namespace prim;  // NOLINT(google-build-using-namespace)
  Vector<const Primitive*> all = {&kIdentity,  &kStopGradient, &kStraightThrough,
                                  &kExample,   &kCast,         &kWhere,
                                  &kReshape,   &kBroadcast,    &kTranspose,
                                  &kSlice,     &kPad,          &kConcat,
                                  &kGather,    &kScatter,      &kSum,
                                  &kMax,       &kMin,          &kProd,
                                  &kArgMax,    &kCumSum,       &kArgSort,
                                  &kMatmul,    &kUnfold,       &kFold,
                                  &kRandom,    &kCond,         &kLoop,
                                  &kScan,      &kSoftmax,      &kLogSoftmax,
                                  &kNormalize, &kConv,         &kConvTranspose,
                                  &kMaxPool,   &kSumPool,      &kLstmCell,
                                  &kGruCell};
  const std::set<const Primitive*> madeByFusion = {&kCopy,      &kFromBytes, &kSilu,
                                                   &kFlushTiny, &kPrelu,     &kOverwrite};
  for (const Primitive& primitive : kElementwise) {
    if (!madeByFusion.contains(&primitive)) all.push_back(&primitive);
  }
  return all;
}

TEST_F(Primitives, EachHasEveryRuleAndAnExample) {
  std::set<const Primitive*> seen;
  for (const Example& example : examples()) {
    prepare(example);
    const Specialised graph = specialise(context, {inputs, {example.build(inputs)}}, typesOf(inputs), data);
    for (const Node* node : sortedNodesDeep(graph.outputs)) seen.insert(node->primitive);
  }
  for (const Primitive* primitive : allPrimitives()) {
    SCOPED_TRACE(primitive->name);
    const bool decomposes = primitive->decompose != nullptr;
    EXPECT_NE(primitive->infer, nullptr);
    EXPECT_TRUE(primitive->gradient != nullptr || decomposes ||
                primitive->has(Primitive::kPiecewiseConstant));
    EXPECT_TRUE(primitive->batch != nullptr || decomposes);
    EXPECT_TRUE(primitive->reference != nullptr || decomposes || primitive->has(Primitive::kView) ||
                primitive == &prim::kCond);
    EXPECT_EQ(seen.erase(primitive), 1);
  }
  for (const Primitive* unlisted : seen) EXPECT_EQ(unlisted->infer, nullptr) << unlisted->name;
}

TEST_F(Primitives, FirstAndSecondGradientsMatchFiniteDifferences) {
  for (const Example& example : examples()) {
    SCOPED_TRACE(example.name);
    prepare(example);
    const Value loss = weighted(wide(example.build(inputs)));
    expectFiniteDifferences(loss);
    Value curvature = loss;
    for (const Value& slope : gradientsOrZeros(loss)) curvature = curvature + weighted(slope);
    expectFiniteDifferences(curvature);
  }
}

TEST_F(Primitives, BatchingMatchesALoopOverRowsWhicheverInputsAreBatched) {
  constexpr int64_t kBatch = 3;
  for (const Example& example : examples()) {
    for (unsigned mask = 1; mask < 1U << example.shapes.size(); ++mask) {
      SCOPED_TRACE(reflexarc::format("{} with mask {}", example.name, mask));
      prepare(example, mask, kBatch);
      Values batches;
      for (size_t i = 0; i < inputs.size(); ++i) {
        if ((mask >> i & 1U) != 0) batches.push_back(inputs[i]);
      }
      const auto onRow = [&](In row) {
        Values arguments = inputs;
        for (size_t i = 0, next = 0; i < inputs.size(); ++i) {
          if ((mask >> i & 1U) != 0) arguments[i] = row[next++];
        }
        return Values{example.build(arguments)};
      };
      Values looped;
      for (int64_t row = 0; row < kBatch; ++row) {
        Values selected;
        for (const Value& batch : batches) selected.push_back(select(batch, 0, row));
        looped.push_back(onRow(selected)[0]);
      }
      const Values both{vectorize(batches, onRow)[0], stack(looped, 0)};
      const Tensors results =
          compile(joinValues(both, {gradientsOrZeros(both[0])[0], gradientsOrZeros(both[1])[0]}))();
      for (const size_t pair : {0, 2}) {
        ASSERT_EQ(results[pair].type(), results[pair + 1].type());
        for (size_t i = 0; i < results[pair].size(); ++i)
          EXPECT_NEAR(results[pair].real(i), results[pair + 1].real(i), 1e-9);
      }
    }
  }
}

}  // namespace
}  // namespace reflexarc
