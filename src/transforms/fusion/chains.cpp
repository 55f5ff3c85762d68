#include "graph/ops.h"
#include "transforms/fusion/passes.h"

namespace reflexarc::fusion {
namespace {

/// Keeps the work of rebuilding a growing chain bounded.
constexpr size_t kMaxLinks = 12;

/// A view whose innermost elements are adjacent or all the same, as kernels need.
View readable(const View& view) {
  size_t axis = view.rank();
  while (axis > 0 && view.shape[axis - 1] == 1) --axis;
  if (axis == 0 || view.strides[axis - 1] == 0 || view.strides[axis - 1] == 1) return view;
  return view.withoutRepeats(view.rank()).compacted().broadcast(view.shape);
}

class ChainBuilder {
 public:
  ChainBuilder() = default;
  explicit ChainBuilder(const Node& chain) : views_(viewsOf(chain)), links_(chain.as<Fused>().links) {}

  /// The operands are (a), (a, b) or (condition, value, otherwise). That at index `carried`, if any, is the
  /// result so far.
  void add(Operation operation, const Views& operands, size_t carried) {
    const auto operand = [&](size_t i) {
      if (i == operands.size() || i == carried) return kCarried;
      views_.push_back(readable(operands[i]));
      return static_cast<int>(views_.size()) - 1;
    };
    links_.push_back({operation, operand(0), operand(1)});
  }

  Value build() const { return applyFused(kChain, views_, views_[0].shape, {.links = links_}); }

 private:
  Views views_;
  Vector<Link> links_;
};

/// Moves the operation into the product or chain that gives the operand at index `carried`.
std::optional<View> absorbed(Operation operation, const Views& operands, size_t carried,
                             const Sharing& sharing) {
  View result = operands[carried];
  const Node& producer = result.source.node();
  const bool isChain = producer.is(kChain) && producer.as<Fused>().links.size() < kMaxLinks;
  if ((!isChain && firstAddendOf(producer) == 0) || producer.type().dtype != Dtype::Float32)
    return std::nullopt;
  Views mapped;
  for (const View& operand : operands) {
    const std::optional<View> view = inSourceAxes(result, operand);
    if (!view || !sharing.canAbsorb(result.source, operand.source)) return std::nullopt;
    mapped.push_back(*view);
  }
  Value fused;
  if (isChain) {
    ChainBuilder chain(producer);
    chain.add(operation, mapped, carried);
    fused = chain.build();
  } else if (carried == 0 || operation == Operation::Add || operation == Operation::Mul) {
    fused = withEpilogue(producer, operation, mapped[mapped.size() - 1 - carried]);
  }
  if (!fused) return std::nullopt;
  result.source = fused;
  return result;
}

std::optional<Operation> linkFor(const Node& node) {
  const bool givesFloats = node.type().dtype == Dtype::Float32;
  if (node.is(prim::kWhere) && givesFloats) return Operation::Overwrite;
  const Dtype from = node.inputs[0].dtype();
  if (node.is(prim::kCast) && givesFloats && (from == Dtype::Uint8 || from == Dtype::Bool)) {
    return Operation::FromBytes;
  }
  return laneOperationOf(node);
}

}  // namespace

std::optional<View> lowerElementwise(const Node& node, const Values& inputs, const Sharing& sharing) {
  const std::optional<Operation> operation = linkFor(node);
  if (!operation) return std::nullopt;
  const Shape& shape = node.type().shape;
  Views operands;
  for (const Value& input : inputs) operands.push_back(View::of(input).broadcast(shape));

  // A comparison writes bytes, so it cannot work in place on a chain's floats.
  if (!givesBools(*operation)) {
    for (size_t i = *operation == Operation::Overwrite ? 2 : 0; i < operands.size(); ++i) {
      if (auto result = absorbed(*operation, operands, i, sharing)) return result;
    }
  }
  const Dims order = preferredOrder(operands);
  for (View& operand : operands) operand = operand.permuted(order);
  ChainBuilder chain;
  if (*operation == Operation::Overwrite) chain.add(Operation::Copy, {operands[2]}, SIZE_MAX);
  chain.add(*operation, operands, SIZE_MAX);
  return storedInOrder(chain.build(), shape, order);
}

}  // namespace reflexarc::fusion
