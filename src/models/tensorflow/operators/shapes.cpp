#include "core/error.h"
#include "core/limits.h"
#include "models/tensorflow/operators.h"

namespace reflexarc::tensorflow {
namespace {

/// The tensor whose shape an input has.
Term shaped(const Call& call, size_t input) {
  return call.item(input).is(Item::Kind::Complex) ? call.item(input).value : call[input];
}

Item shape(Call& call) {
  Terms shapes;
  for (size_t at = 0; at < call.inputs.size(); ++at) {
    shapes.push_back(shaped(call, at).shape().cast(call.dtype("out_type", Dtype::Int32)));
  }
  return call.outputs(shapes);
}

Item squeeze(Call& call) {
  const Dims& axes = call.node["squeeze_dims"].integers;
  return axes.empty() ? op("Squeeze", {call[0]}) : op("Squeeze", {call[0], axes});
}

Item concatenate(Call& call) {
  const size_t last = call.inputs.size() - 1;
  const bool hasAxisFirst = call.node.op == "Concat";
  const Terms parts = hasAxisFirst ? call.terms(1) : call.terms(0, last);
  return op("Concat", Operands(parts.begin(), parts.end()),
            {call[hasAxisFirst ? 0 : last].asAttribute("axis")});
}

Item unpack(Call& call) {
  const size_t count = call.count("num");
  const int64_t axis = call.node.integer("axis");
  Terms parts = opWithOutputs(count, "Split", {call[0], Dims(count, 1)}, {{"axis", axis}});
  for (Term& part : parts) part = op("Squeeze", {part, Dims{axis}});
  return call.outputs(parts);
}

Item split(Call& call) {
  return call.outputs(
      opWithOutputs(call.count("num_split"), "Split", {call[1]}, {call[0].asAttribute("axis")}));
}

/// A size of -1 takes what the others leave.
Item splitBySizes(Call& call) {
  const Term sizes = call[1].asSizes();
  const Term rest = gather(call[0].shape(), call[2].asSizes()) - reduce("ReduceSum", sizes, Dims{0}) - 1.0;
  return call.outputs(opWithOutputs(call.count("num_split"), "Split",
                                    {call[0], where(less(sizes, 0.0), rest, sizes)},
                                    {call[2].asAttribute("axis")}));
}

Item linSpace(Call& call) {
  const Term steps = op("CastLike", {countTo(call[2]), call[0]});
  return call[0] + steps * ((call[1] - call[0]) / op("CastLike", {op("Max", {call[2] - 1.0, 1.0}), call[0]}));
}

Item broadcastShapes(Call& call) {
  const Term zero = call.term(call.builder.scalar(0));
  return op("CastLike", {op("Expand", {op("Expand", {zero, call[0]}), call[1]}).shape(), call[0]});
}

/// From TensorFlow's pairs to all the amounts before, and then all those after.
Term amountsOf(const Term& pairs) { return pairs.permute({1, 0}).asSizes(); }

Item pad(Call& call) { return op("Pad", {call[0], amountsOf(call[1]), call.has(2) ? call[2] : Term()}); }

Item mirrorPad(Call& call) {
  if (call.node.text("mode") == "REFLECT")
    return op("Pad", {call[0], amountsOf(call[1])}, {{"mode", "reflect"}});
  Term x = call[0];
  const Dims amounts = call.constant(1);
  for (int64_t axis = 0; axis < std::min<int64_t>(std::ssize(amounts) / 2, kMaxRank); ++axis) {
    if (amounts[2 * axis] == 0 && amounts[2 * axis + 1] == 0) continue;
    const Term before = x.slice(axis, 0, amounts[2 * axis]).slice(axis, -1, INT64_MIN, -1);
    x = concat({before, x, x.slice(axis, -1, INT64_MIN, -1).slice(axis, 0, amounts[2 * axis + 1])}, axis);
  }
  return x;
}

Item reverse(Call& call) {
  const Term axes = call[1].asSizes();
  const Term backward = filled(axes.shape(), -1, axes);
  return op("Slice", {call[0], backward, backward * static_cast<double>(INT32_MAX), axes, backward});
}

/// `values` along one axis of a tensor of the rank of `x`.
Term alongAxis(const Term& values, int64_t axis, const Term& x) {
  if (axis < 0 || axis >= static_cast<int64_t>(kMaxRank))
    fail(ErrorCode::Format, "an axis cannot be {}", axis);
  return alignFront(reshape(values, joinDims(Dims(axis, 1), {-1})), x);
}

Item reverseSequence(Call& call) {
  const Term x = call[0];
  const int64_t axis = call.node.integer("seq_dim");
  const Term lengths = alongAxis(call[1].asSizes(), call.node.integer("batch_dim"), x);
  const Term times = alongAxis(countTo(gather(x.shape(), call.term(call.builder.integer(axis)))), axis, x);
  const Term sources = where(less(times, lengths), lengths - times - 1.0, times);
  return op("GatherElements", {x, op("Expand", {sources, x.shape()})}, {{"axis", axis}});
}

Item roll(Call& call) {
  Term x = call[0];
  const Dims axes = call.constant(2);
  call.translation.spend(axes.size());
  for (int64_t at = 0; at < std::ssize(axes); ++at) {
    const Term size = gather(x.shape(), call.term(call.builder.integer(axes[at])));
    x = gather(x, op("Mod", {countTo(size) - call[1].asSizes().select(0, at), size}), axes[at]);
  }
  return x;
}

/// For each element of a matrix, its column less its row.
Term diagonalNumbers(const Term& rows, const Term& columns) {
  return countTo(columns) - countTo(rows).unsqueeze(1);
}

Item bandPart(Call& call) {
  const Term numbers = diagonalNumbers(call[0].size(-2), call[0].size(-1));
  // A negative count keeps the whole triangle.
  const auto isBeyond = [](const Term& distance, const Term& count) {
    return op("And", {less(-1.0, count), less(count, distance)});
  };
  return where(op("Or", {isBeyond(-numbers, call[1].asSizes()), isBeyond(numbers, call[2].asSizes())}), 0.0,
               call[0]);
}

void expectMainDiagonal(const Call& call) {
  if (call.has(1) && call.constant(1) != Dims{0})
    fail(ErrorCode::Unsupported, "of another diagonal than the main one");
}

Item matrixDiag(Call& call) {
  expectMainDiagonal(call);
  if (call.has(3) && (call.constant(2) != Dims{-1} || call.constant(3) != Dims{-1})) {
    fail(ErrorCode::Unsupported, "with a given size");
  }
  const Term isOnIt = equal(diagonalNumbers(call[0].size(-1), call[0].size(-1)), 0.0);
  return where(isOnIt, call[0].unsqueeze(-1), call.has(4) ? Operand(call[4]) : 0.0);
}

Item matrixDiagPart(Call& call) {
  expectMainDiagonal(call);
  const Term x = call[0];
  const Term places = countTo(op("Min", {x.size(-2), x.size(-1)})) * (x.size(-1) + 1.0);
  return gather(reshape(x, concat({x.shape(0, -2), Dims{-1}})), places, -1);
}

/// The blocks of SpaceToBatchND and its inverse. The axes behind theirs count as one.
struct Blocks {
  explicit Blocks(const Call& call)
      : sizes(call.constant(1)), rank(std::ssize(sizes)), axes(dimRange(1, rank + 1)) {
    checkRank(Shape(2 * sizes.size() + 2));
    for (int64_t axis = 0; axis < rank; ++axis) toBatch.push_back(2 + 2 * axis);
    toBatch.push_back(0);
    for (int64_t axis = 0; axis <= rank; ++axis) toBatch.push_back(1 + 2 * axis);
  }

  Dims sizes;
  int64_t rank;
  Dims axes;
  /// From [batch, outer, block, outer, block, ..., rest] to [blocks..., batch, outers..., rest].
  Dims toBatch;
};

Item spaceToBatch(Call& call) {
  const Blocks blocks(call);
  const Term x = op("Pad", {call[0], amountsOf(call[2]), Term(), blocks.axes});
  const Term outer = x.shape(1, 1 + blocks.rank) / blocks.sizes;
  const Term split =
      reshape(x, concat({x.size(0), stack({outer, call[1].asSizes()}, 1).flattened(), Dims{-1}}));
  return reshape(split.permute(blocks.toBatch), concat({Dims{-1}, outer, x.shape(1 + blocks.rank)}));
}

Item batchToSpace(Call& call) {
  const Blocks blocks(call);
  const Term x = call[0];
  const Term outer = x.shape(1, 1 + blocks.rank);
  const Term rest = x.shape(1 + blocks.rank);
  const Term split =
      reshape(x, concat({blocks.sizes, Dims{-1}, outer, reduce("ReduceProd", rest, Dims{0}, true)}));
  const Term sizes = outer * blocks.sizes;
  const Term whole =
      reshape(split.permute(invertPermutation(blocks.toBatch)), concat({Dims{-1}, sizes, rest}));
  const Term crops = call[2].cast(Dtype::Int64);
  return op("Slice", {whole, crops.select(1, 0), sizes - crops.select(1, 1), blocks.axes});
}

Item invertPermutation(Call& call) {
  return op("ScatterElements", {call[0], call[0], op("CastLike", {countTo(call[0].shape()), call[0]})});
}

constexpr bool kLinear = true;

constexpr Operator kOperators[] = {
    {"BatchToSpaceND", batchToSpace, kLinear},
    {"BroadcastArgs", broadcastShapes},
    {"BroadcastTo",
     [](Call& call) -> Item {
       return op("Expand", {call[0], call[1]});
     },
     kLinear},
    {"CheckNumerics CheckNumericsV2 DeepCopy EnsureShape Identity PlaceholderWithDefault PreventGradient "
     "Print Snapshot",
     [](Call& call) { return call.item(0); }},
    {"Concat ConcatV2", concatenate, kLinear},
    {"ExpandDims",
     [](Call& call) -> Item {
       return op("Unsqueeze", {call[0], call[1]});
     },
     kLinear},
    {"Fill",
     [](Call& call) -> Item {
       return op("Expand", {call[1], call[0]});
     },
     kLinear},
    {"IdentityN", [](Call& call) { return call.outputs(call.inputs); }},
    {"InvertPermutation", invertPermutation},
    {"LinSpace", linSpace},
    {"MatrixBandPart", bandPart, kLinear},
    {"MatrixDiag MatrixDiagV2 MatrixDiagV3", matrixDiag, kLinear},
    {"MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3", matrixDiagPart, kLinear},
    {"MirrorPad", mirrorPad, kLinear},
    {"Pack", [](Call& call) -> Item { return stack(call.terms(), call.node.integer("axis")); }, kLinear},
    {"Pad PadV2", pad, kLinear},
    {"Range",
     [](Call& call) -> Item {
       return op("Range", {call[0], call[1], call[2]});
     }},
    {"Rank", [](Call& call) -> Item { return op("Size", {shaped(call, 0).shape()}).cast(Dtype::Int32); }},
    {"Reshape", [](Call& call) -> Item { return reshape(call[0], call[1]); }, kLinear},
    {"ReverseSequence", reverseSequence, kLinear},
    {"ReverseV2", reverse, kLinear},
    {"Roll", roll, kLinear},
    {"Shape ShapeN VariableShape", shape},
    {"Size",
     [](Call& call) -> Item {
       return op("Size", {shaped(call, 0)}).cast(call.dtype("out_type", Dtype::Int32));
     }},
    {"SpaceToBatchND", spaceToBatch, kLinear},
    {"Split", split, kLinear},
    {"SplitV", splitBySizes, kLinear},
    {"Squeeze", squeeze, kLinear},
    {"StopGradient", [](Call& call) -> Item { return op("StopGradient", {call[0]}); }, kLinear},
    {"Tile",
     [](Call& call) -> Item {
       return op("Tile", {call[0], call[1]});
     },
     kLinear},
    {"Transpose",
     [](Call& call) -> Item { return op("Transpose", {call[0]}, {call[1].asAttribute("perm")}); }, kLinear},
    {"Unpack", unpack, kLinear},
};

}  // namespace

Operators shapeOperators() { return kOperators; }

}  // namespace reflexarc::tensorflow
