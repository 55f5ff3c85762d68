#include "models/tensorflow/operators.h"

namespace reflexarc::tensorflow {
namespace {

Term reduceAs(std::string_view type, const Call& call, const Term& x) {
  return reduce(type, x, call[1], call.node.flag("keep_dims"));
}

Item reduction(Call& call) { return reduceAs("Reduce" + call.node.op, call, call[0]); }

Term countOf(const Call& call, const Term& flags) {
  return reduceAs("ReduceSum", call, flags.cast(Dtype::Int32));
}

Item findIndex(Call& call) {
  return op(call.node.op, {call[0]}, {call[1].asAttribute("axis"), {"keepdims", 0}})
      .cast(call.dtype("output_type", call.translation.indexDtype));
}

Item cumulativeSum(Call& call) {
  return op("CumSum", {call[0], call[1]},
            {{"exclusive", call.node.flag("exclusive")}, {"reverse", call.node.flag("reverse")}});
}

constexpr bool kLinear = true;

constexpr Operator kOperators[] = {
    {"All", [](Call& call) -> Item { return equal(countOf(call, op("Not", {call[0]})), 0.0); }},
    {"Any", [](Call& call) -> Item { return less(0.0, countOf(call, call[0])); }},
    {"ArgMax ArgMin", findIndex},
    {"Cumsum", cumulativeSum, kLinear},
    {"EuclideanNorm", [](Call& call) -> Item { return reduceAs("ReduceL2", call, call[0]); }},
    {"L2Loss",
     [](Call& call) -> Item {
       return op("ReduceSumSquare", {call[0]}, {{"keepdims", 0}}) * 0.5;
     }},
    {"Max Min Prod", reduction},
    {"Mean Sum", reduction, kLinear},
};

}  // namespace

Operators reductionOperators() { return kOperators; }

}  // namespace reflexarc::tensorflow
