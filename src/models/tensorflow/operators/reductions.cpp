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

/// Each place multiplies those that it has passed, so this takes the square of the axis's size.
Item cumulativeProduct(Call& call) {
  const Term axis = op("Mod", {call[1].asSizes(), call[0].rank()});
  const Term places = countTo(gather(call[0].shape(), axis));
  const Term later = op("Slice", {call[0].shape(), axis + 1.0, call[0].rank()});
  const Term distances = (places.unsqueeze(1) - places) * (call.node.flag("reverse") ? -1.0 : 1.0);
  const Term isPassed = less(call.node.flag("exclusive") ? 0.0 : -1.0, distances);
  const Term mask = reshape(isPassed, concat({isPassed.shape(), later * 0.0 + 1.0}));
  return reduce("ReduceProd", where(mask, op("Unsqueeze", {call[0], axis}), 1.0), axis + 1.0);
}

constexpr bool kLinear = true;

constexpr Operator kOperators[] = {
    {"All", [](Call& call) -> Item { return equal(countOf(call, op("Not", {call[0]})), 0.0); }},
    {"Any", [](Call& call) -> Item { return less(0.0, countOf(call, call[0])); }},
    {"ArgMax ArgMin", findIndex},
    {"Cumprod", cumulativeProduct},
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
