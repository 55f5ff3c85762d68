#include "models/onnx_extras/expansion.h"

// Bits are taken by arithmetic on int64, since the main module has no kernels for them.
namespace reflexarc::onnx_extras {
namespace {

constexpr int kValueBits = 63;

Dims powersOfTwo(int64_t bits = INT64_MAX) {
  Dims powers;
  for (int bit = 0; bit < kValueBits; ++bit) {
    if ((bits >> bit & 1) != 0) powers.push_back(int64_t{1} << bit);
  }
  return powers;
}

/// Those that a result can have set: the bits of a constant mask, or else all that the dtype holds.
Ref relevantPowers(const Node& node, bool isMasking) {
  ModelBuilder& b = node.b;
  for (const Ref operand : node.inputs()) {
    const Tensor* mask = isMasking && operand ? b.constantOf(operand) : nullptr;
    if (mask == nullptr) continue;
    int64_t bits = 1;
    for (const int64_t value : mask->integers()) bits |= value;
    return b.integers(powersOfTwo(bits));
  }
  // A power that the dtype does not hold wraps to zero.
  const Ref all = b.integers(powersOfTwo());
  return node.op("Compress", all, cast(b, node.op("CastLike", all, node[0]), Dtype::Bool));
}

Refs bitwise(const Node& node, const char* logic) {
  ModelBuilder& b = node.b;
  const Ref powers = relevantPowers(node, node.type() == "BitwiseAnd");
  const Ref signBit = b.integer(INT64_MIN);
  const Ref zero = b.integer(0);
  Refs signs;
  Refs bits;
  for (const Ref operand : {node[0], node[1]}) {
    const Ref wide = cast(b, operand, Dtype::Int64);
    signs.push_back(node.op("Less", wide, zero));
    const Ref rest = node.op("Sub", wide, b.op("Where", {signs.back(), signBit, zero}));
    bits.push_back(cast(b, node.op("Mod", node.op("Div", unsqueeze(b, rest, {-1}), powers), 2), Dtype::Bool));
  }
  const Ref rest = node.reduce("ReduceSum", b.op("Where", {b.op(logic, bits), powers, zero}), -1, false);
  return {
      node.op("CastLike", node.op("Add", rest, b.op("Where", {b.op(logic, signs), signBit, zero})), node[0])};
}

Refs bitShift(const Node& node) {
  ModelBuilder& b = node.b;
  const Ref places = node.op("Min", cast(b, node[1], Dtype::Int64), kValueBits - 1);
  const Ref factor = node.op("Gather", b.integers(powersOfTwo()), places);
  const char* type = node.text("direction", "LEFT") == "LEFT" ? "Mul" : "Div";
  return {node.op("CastLike", node.op(type, cast(b, node[0], Dtype::Int64), factor), node[0])};
}

constexpr Expansion kExpansions[] = {
    {kStandard, "BitShift", bitShift, 2, "direction"},
    {kStandard, "BitwiseAnd", [](const Node& node) { return bitwise(node, "And"); }, 2},
    {kStandard, "BitwiseNot",
     [](const Node& node) {
       return Refs{node.op("Sub", node.op("CastLike", node.b.integer(-1), node[0]), node[0])};
     }},
    {kStandard, "BitwiseOr", [](const Node& node) { return bitwise(node, "Or"); }, 2},
    {kStandard, "BitwiseXor", [](const Node& node) { return bitwise(node, "Xor"); }, 2},
    // No opset has it, but tf2onnx writes it for Keras's GELU.
    {kStandard, "Erfc", [](const Node& node) { return Refs{node.op("Sub", 1, node.op("Erf", node[0]))}; }},
};

}  // namespace

Expansions elementwiseOperators() { return kExpansions; }

}  // namespace reflexarc::onnx_extras
