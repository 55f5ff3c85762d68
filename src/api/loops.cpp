#include "api/loops.h"

#include "api/operands.h"
#include "graph/control.h"
#include "graph/ops/rules.h"
#include "transforms/batching.h"

namespace reflexarc {
namespace {

/// Null is the empty nest, and no leaf may be.
Nest<Value> operandsFrom(const Dynamic& given) {
  if (given.isNull()) return {};
  Nest<Value> nest = valuesFrom(given);
  for (const Value& leaf : nest.leaves) {
    if (!leaf) fail(ErrorCode::Structure, "expected a nest of tensors, but it holds null");
  }
  return nest;
}

Dynamic packed(const Dynamic& given, const Nest<Value>& like, const Values& leaves, size_t first = 0) {
  return given.isNull()
             ? Dynamic()
             : toDynamic(Nest<Value>(like.structure, subValues(leaves, first, first + like.leaves.size())));
}

Values nextCarry(const Dynamic& given, const Nest<Value>& carry) {
  const Nest<Value> next = operandsFrom(given);
  carry.structure.expect(next.structure, "the next carry");
  return next.leaves;
}

}  // namespace

Dynamic recordScan(const Dynamic& step, const Dynamic& initial, const Dynamic& sequences) {
  const Nest<Value> carry = operandsFrom(initial);
  const Nest<Value> rows = operandsFrom(sequences);
  Dynamic gave;
  Nest<Value> stacked;
  const Values results = ops::recordScan(carry.leaves, rows.leaves, [&](const Values& now) {
    const Dynamic pair =
        step.call({packed(initial, carry, now), packed(sequences, rows, now, carry.leaves.size())});
    if (!pair.is(Dynamic::Kind::List) || pair.asList().size() != 2) {
      fail(ErrorCode::Structure, "scan: the step must give [carry, y], got {}", pair.describe());
    }
    stacked = operandsFrom(gave = pair.at(1));
    return joinValues(nextCarry(pair.at(0), carry), stacked.leaves);
  });
  return Dynamic::list(
      {packed(initial, carry, results), packed(gave, stacked, results, carry.leaves.size())});
}

Dynamic recordWhileLoop(const Dynamic& test, const Dynamic& step, const Dynamic& initial) {
  const Nest<Value> carry = operandsFrom(initial);
  if (carry.leaves.empty()) fail(ErrorCode::Structure, "whileLoop: there is nothing to carry");
  const Values results = ops::recordWhile(
      carry.leaves,
      [&](const Values& now) { return Values{valueFrom(test.call({packed(initial, carry, now)}))}; },
      [&](const Values& now) { return nextCarry(step.call({packed(initial, carry, now)}), carry); });
  return packed(initial, carry, results);
}

Dynamic recordMapped(const Dynamic& function, const Dynamic::List& arguments) {
  Vector<Nest<Value>> each;
  for (const Dynamic& argument : arguments) each.push_back(valuesFrom(argument));
  const Nest<Value> inputs = Nest<Value>::list(each);
  Dynamic gave;
  Nest<Value> outputs;
  const Values results = vectorize(inputs.leaves, [&](const Values& row) {
    outputs = operandsFrom(gave = function.call(packed(arguments, inputs, row).asList()));
    return outputs.leaves;
  });
  return packed(gave, outputs, results);
}

}  // namespace reflexarc
