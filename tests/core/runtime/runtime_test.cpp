#include <gtest/gtest.h>

#include <cstring>

#include "api/callables.h"
#include "api/named/named_ops.h"
#include "api/operands.h"
#include "graph/control.h"
#include "graph/ops.h"
#include "graph/scope.h"
#include "graph/stages.h"
#include "runtime/arena.h"
#include "runtime/callable.h"
#include "runtime/derived.h"
#include "runtime/step_watcher.h"
#include "transforms/batching.h"
#include "transforms/gradients.h"

namespace reflexarc {
namespace {

using Reals = Vector<double>;

std::string codeOf(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return errorCodeName(error.code());
  }
  return "none";
}

class Runtime : public testing::Test {
 protected:
  Value input(const Shape& shape, Dtype dtype = Dtype::Float32) {
    return placeholder({dtype, shape}, &context);
  }
  VariablePtr variable(const Shape& shape, double value) {
    return std::make_shared<Variable>(context, Tensor::full(Dtype::Float32, shape, value));
  }
  std::shared_ptr<Callable> make(const Value& x, const Value& y, CallableDefinition definition = {}) {
    definition.inputs = x;
    definition.outputs = y;
    definition.options.profile = true;
    return std::make_shared<Callable>(context, std::move(definition));
  }
  static Reals call(const std::shared_ptr<Callable>& callable, const Dynamic& x) {
    return callable->call(inputsFrom(*callable, {x})).leaf().reals();
  }

  /// 0, 1, ..., count - 1: a shape that a value decides.
  static Value countUpTo(const Value& count) {
    const auto build = [](const Values& in) { return Values{ops::arange(demand(in[0]).integer(0))}; };
    return deferred({"range", build, {}}, {count}, {{Dtype::Int64, {kUnknown}}})[0];
  }

  Context context;
};

TEST_F(Runtime, NamedOperatorsAndTheirGradientsRunNatively) {
  const Value x = input({2});
  const Dynamic scaled = applyNamedOp("mul", {toDynamic(x), Dynamic::list({2, 3})});
  const Value y = valueFrom(applyNamedOp("abs", {scaled}));
  EXPECT_EQ(call(make(x, gradients(y, {x})[0]), Dynamic::list({1, -1})), (Reals{2, -3}));
}

TEST_F(Runtime, OnlyDemandedValuesChooseThePlan) {
  const Value x = input({}, Dtype::Int64);
  const auto callable = make(x, countUpTo(ops::remainder(x, 3.0)) + x);
  EXPECT_EQ(call(callable, 2), (Reals{2, 3}));
  EXPECT_EQ(call(callable, 4), (Reals{4}));
  EXPECT_EQ(call(callable, 8), (Reals{8, 9}));
  EXPECT_EQ(callable->profile().compilations, 2);
}

TEST_F(Runtime, AVariableMayDecideAShape) {
  const Value x = input({});
  const VariablePtr count = variable({}, 1);
  const auto callable = make(x, countUpTo(count->assignAdd(ops::scalar(1))) + x);
  EXPECT_EQ(call(callable, 5), (Reals{5, 6}));
  EXPECT_EQ(call(callable, 5), (Reals{5, 6, 7}));
}

TEST_F(Runtime, RowsMustAgreeOnAValueThatDecidesAShape) {
  const Value x = input({2}, Dtype::Int64);
  const auto callable =
      make(x, vectorize({x}, [](const Values& row) { return Values{countUpTo(row[0])}; })[0]);
  EXPECT_EQ(call(callable, Dynamic::list({2, 2})), (Reals{0, 1, 0, 1}));
  EXPECT_EQ(codeOf([&] { call(callable, Dynamic::list({2, 1})); }), "shape");
}

TEST_F(Runtime, RowsDrawTheirOwnRandomNumbers) {
  const Value x = input({2});
  const auto noisy = [](const Values& row) { return Values{row[0] + ops::uniform(ops::randomKey(), {})}; };
  const Reals drawn = call(make(x, vectorize({x}, noisy)[0]), Dynamic::list({0, 0}));
  EXPECT_NE(drawn[0], drawn[1]);
}

TEST_F(Runtime, AChangingVariableCostsNoRepackingOfTheOthers) {
  const Value x = input({1, 8});
  const VariablePtr weight = variable({8, 8}, 1);
  const VariablePtr bias = variable({8}, 0);
  CallableDefinition counting;
  counting.options.updates = {{bias, bias->read() + 1.0}};
  const Value y = ops::sum(ops::matmul(x, weight->read()) + ops::relu(bias->read()), {0, 1});
  const auto writer = make(x, y, counting);
  const auto reader = make(x, y);
  const Tensor ones = Tensor::full(Dtype::Float32, {1, 8}, 1);
  EXPECT_EQ(call(writer, ones), Reals{64});
  EXPECT_EQ(call(reader, ones), Reals{72});

  // Unreported, this change shows only if the weight is packed again.
  std::memset(weight->value().data(), 0, weight->value().byteCount());
  EXPECT_EQ(call(writer, ones), Reals{72});
  EXPECT_EQ(call(reader, ones), Reals{80});
  weight->markChanged();
  EXPECT_EQ(call(reader, ones), Reals{16});
}

TEST_F(Runtime, StateIsSizedByTheFirstBatchAndResetByRow) {
  const Value x = input({kUnknown});
  const Value total = input({kUnknown});
  CallableDefinition definition;
  definition.state = CarriedState{total, total + x, {{0, 0}}, 0};
  const auto callable = make(x, total + x, definition);
  EXPECT_TRUE(callable->state().tensors().empty());
  call(callable, Dynamic::list({1, 2}));
  callable->reset({1});
  EXPECT_EQ(call(callable, Dynamic::list({1, 2})), (Reals{2, 2}));
  EXPECT_EQ(codeOf([&] { call(callable, Dynamic::list({1})); }), "shape");
  EXPECT_EQ(codeOf([&] { callable->reset({0, 2}); }), "index");
  EXPECT_EQ(callable->state().tensors()[0].reals(), (Reals{2, 2}));
  callable->reset();
  EXPECT_EQ(call(callable, Dynamic::list({1e-35})), Reals{1e-35F});
  EXPECT_EQ(callable->state().tensors()[0].reals(), Reals{0});
}

TEST_F(Runtime, DebugModeCatchesAKernelThatIsWrong) {
  const Value y = -input({2});
  const auto run = [&](float error) {
    const Tensor x = Tensor::fromReals(Dtype::Float32, {2}, {1, 2});
    const Tensor out = Tensor::fromReals(Dtype::Float32, {2}, {error - 1, error - 2});
    checkAgainstReference(y.node(), Vector<void*>{x.data(), out.data()}.data());
  };
  EXPECT_EQ(codeOf([&] { run(1e-6F); }), "none");
  EXPECT_EQ(codeOf([&] { run(0.1F); }), "mismatch");
}

TEST_F(Runtime, StaticValuesWithOneHashStayApart) {
  const ScopeChange change(Stage::Lowering);
  const auto negated = [](double fill) { return -constant(Tensor::full(Dtype::Float32, {2000}, fill)); };
  const auto first = Derived::share(context, negated(1), Mode::FastRun);
  EXPECT_EQ(Derived::share(context, negated(1), Mode::FastRun), first);
  auto second = Derived::share(context, negated(2), Mode::FastRun);
  uint64_t key = 0;
  for (const auto& [held, derived] : context.derived) key = derived.lock() == second ? held : key;
  second = nullptr;
  context.derived[key] = first;
  EXPECT_EQ(Derived::share(context, negated(2), Mode::FastRun)->value().real(0), -2);
}

TEST_F(Runtime, ContextsDoNotMix) {
  Context other;
  const Value foreign = placeholder({}, &other);
  EXPECT_EQ(codeOf([&] { input({}) + foreign; }), "session");
  EXPECT_EQ(codeOf([&] { make(foreign, foreign); }), "session");
}

TEST(Arena, NeverOverlapsWhatIsLiveAndReusesTheRest) {
  Random random(1);
  ArenaLayout arena;
  std::map<size_t, size_t> live;
  for (int step = 0; step < 5000; ++step) {
    if (live.size() < 20) {
      const size_t bytes = 1 + random.bits() % 200;
      const auto [block, isNew] = live.emplace(arena.reserve(bytes), bytes);
      ASSERT_TRUE(isNew);
      ASSERT_TRUE(block == live.begin() ||
                  std::prev(block)->first + std::prev(block)->second <= block->first);
      ASSERT_TRUE(std::next(block) == live.end() || block->first + bytes <= std::next(block)->first);
    } else {
      const auto block = std::next(live.begin(), static_cast<ptrdiff_t>(random.bits() % live.size()));
      arena.release(block->first, block->second);
      live.erase(block);
    }
  }
  EXPECT_LT(arena.size(), 20 * 208 * 2);
}

}  // namespace
}  // namespace reflexarc
