#include "graph/any_rows.h"

#include <algorithm>

#include "graph/primitives.h"
#include "graph/scope.h"

namespace reflexarc {
namespace {

constexpr size_t kMostSizes = 1024;
constexpr int64_t kLargestPerRow = int64_t{1} << 26;

void require(bool holds) {
  if (!holds) throw RowsMatter();
}

/// Other large numbers, such as the end of a slice that means "all", are just numbers.
Affine partsOfSize(int64_t number) {
  const Affine parts = Affine::of(number);
  const bool isSize = std::abs(parts.perRow) < kLargestPerRow && std::abs(parts.fixed) < INT32_MAX / 2;
  return isSize ? parts : Affine{number, 0};
}

Tensor sizesAt(const Tensor& sizes, int64_t rows) {
  Dims numbers = sizes.integers();
  for (int64_t& number : numbers) number = partsOfSize(number).at(rows);
  return Tensor::fromIntegers(sizes.dtype(), sizes.shape(), numbers);
}

/// A leaf of `type` for numbers that are held as int64 or bool.
Value leafOf(const Tensor& numbers, const TensorType& type) {
  if (sizesAt(numbers, 0).integers() == numbers.integers()) return constant(numbers.converted(type.dtype));
  return applyTyped(prim::kSizes, {}, {.tensor = numbers}, {type})[0];
}

bool holdsBatchSize(const Tensor& tensor) {
  if (tensor.dtype() != Dtype::Int64 || tensor.size() > kMostSizes) return false;
  const int64_t* numbers = tensor.data<int64_t>();
  return std::any_of(numbers, numbers + tensor.size(),
                     [](int64_t number) { return followsRows(number) && partsOfSize(number).fixed == 0; });
}

/// These move numbers, or are monotonic in the batch size: what holds at both ends holds between them.
bool isShapeArithmetic(const Node& node) {
  using namespace prim;  // NOLINT(google-build-using-namespace)
  for (const Primitive* primitive :
       {&kReshape, &kBroadcast, &kTranspose, &kSlice, &kPad,   &kConcat, &kGather,   &kScatter,
        &kWhere,   &kCast,      &kNeg,       &kAbs,   &kAdd,   &kSub,    &kMul,      &kDiv,
        &kMaximum, &kMinimum,   &kSum,       &kProd,  &kEqual, &kLess,   &kLessEqual}) {
    if (node.is(*primitive)) return true;
  }
  return false;
}

/// The node's result in a batch of that size, computed in int64 whatever its own dtype.
Tensor foldAt(const Node& node, const Primitive& primitive, int64_t rows) {
  Values inputs;
  for (const Value& input : node.inputs) {
    const Tensor& held = input->attributes.tensor;
    require(held && !isFloat(held.dtype()));
    const bool isSizes = input->is(prim::kSizes);
    inputs.push_back(constant(isSizes                       ? sizesAt(held, rows)
                              : held.dtype() == Dtype::Bool ? held
                                                            : held.converted(Dtype::Int64)));
  }
  const Value result = node.is(prim::kCast) ? inputs[0] : applyOne(primitive, inputs, node.attributes);
  require(constantOf(result) != nullptr);
  return *constantOf(result);
}

Value foldSizes(const Node& node, AnyRows& rows) {
  const ScopeChange change(Stage::Lowering);
  const Dtype dtype = node.type().dtype;
  require(isShapeArithmetic(node) &&
          (dtype == Dtype::Int64 || dtype == Dtype::Int32 || !node.is(prim::kCast)));
  const bool picks = node.is(prim::kGather) || node.is(prim::kScatter);
  require(!picks || node.inputs[1]->is(prim::kConstant));
  const auto agrees = [&](const Primitive& primitive) {
    return sizesAt(foldAt(node, primitive, kAnyRows), rows.fewest).integers() ==
           foldAt(node, primitive, rows.fewest).integers();
  };
  // Two numbers that differ at both ends may still cross in between.
  const auto holds = [&] {
    return agrees(*node.primitive) && (!node.is(prim::kEqual) || agrees(prim::kLess));
  };
  if (!holds()) {
    rows.fewest = 2;
    require(holds());
  }
  return leafOf(foldAt(node, *node.primitive, kAnyRows), node.type());
}

}  // namespace

Affine Affine::of(int64_t number) {
  int64_t perRow = number / kAnyRows;
  const int64_t rest = number % kAnyRows;
  if (std::abs(rest) <= kAnyRows / 2) return {rest, perRow};
  const int64_t sign = rest < 0 ? -1 : 1;
  perRow += sign;
  return {rest - sign * kAnyRows, perRow};
}

bool followsRows(const Shape& shape) {
  for (const int64_t size : shape) {
    if (followsRows(size)) return true;
  }
  return false;
}

int64_t sizeAt(int64_t size, int64_t rows) { return followsRows(size) ? Affine::of(size).at(rows) : size; }

Shape shapeAt(Shape shape, int64_t rows) {
  for (int64_t& size : shape) size = sizeAt(size, rows);
  return shape;
}

Value admitForAnyRows(const Node& node, AnyRows& rows) {
  if (node.is(prim::kConstant)) {
    const Tensor& tensor = node.attributes.tensor;
    return holdsBatchSize(tensor) ? applyTyped(prim::kSizes, {}, {.tensor = tensor}, node.types)[0] : Value();
  }
  bool isGivenRows = false;
  for (const Value& input : node.inputs) {
    if (input->is(prim::kSizes))
      return node.is(prim::kIdentity) || node.is(prim::kStopGradient) ? input : foldSizes(node, rows);
    isGivenRows |= followsRows(input.shape());
  }
  // An example stands for each row in turn, and the nodes of a body have been checked.
  const bool mayDropRows = !isGivenRows || node.is(prim::kExample) || !node.attributes.bodies.empty();
  for (const TensorType& type : node.types) {
    int count = 0;
    for (const int64_t size : type.shape) {
      if (size <= INT32_MAX) continue;
      require(size % kAnyRows == 0);
      ++count;
    }
    require(count == 1 || (count == 0 && mayDropRows));
  }
  return {};
}

Tensor demandSizes(const Node& sizes) {
  for (const int64_t number : sizes.attributes.tensor.integers()) {
    const Affine parts = partsOfSize(number);
    require(parts.perRow == 0 || (parts.perRow > 0 && parts.fixed == 0));
  }
  return sizes.attributes.tensor;
}

void noteNotOne(int64_t size) {
  if (size == kAnyRows && scope().anyRows != nullptr) scope().anyRows->fewest = 2;
}

}  // namespace reflexarc
