// The public operators that make, rearrange, index and reduce tensors.
#include <algorithm>
#include <array>
#include <cmath>

#include "api/named/op_call.h"
#include "api/tensor_input.h"
#include "graph/ops/rules.h"
#include "graph/scope.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)
using Call = const OpCall&;

/// A symbolic size is known only once the graph is lowered.
Shape shapeOf(Call call) {
  Dynamic::List sizes = call["shape"].asList();
  size_t next = 0;
  for (Dynamic& size : sizes) {
    if (!size.is(Dynamic::Kind::Bool)) continue;
    const Value& given = call.operands[next++];
    if (given.rank() != 0 || !isInteger(given.dtype()))
      fail(ErrorCode::Shape, "a size is an integer scalar, got {}", given.type().text());
    const Tensor* known = constantOf(given);
    size = known != nullptr ? known->integer(0) : isLowering() ? demand(given).integer(0) : Dynamic();
  }
  Shape shape = Dynamic(sizes).asShape();
  if (isKnown(shape)) byteCount(Dtype::Bool, shape);
  return shape;
}

Dtype dtypeOf(Call call) { return call["dtype"].dtypeOr(Dtype::Float32); }

Value filled(Call call, const Dynamic& value) {
  const std::optional<Dtype> dtype = call["dtype"].isNull() ? std::nullopt : std::optional(dtypeOf(call));
  return broadcastTo(constant(tensorFrom(value, dtype)), shapeOf(call));
}

Value range(Call call) {
  const bool fromZero = call["end"].isNull();
  const double start = fromZero ? 0 : call["start"].asNumber();
  const double step = call["step"].numberOr(1);
  const double count = std::ceil((call[fromZero ? "start" : "end"].asNumber() - start) / step);
  if (!(count < 0x1p31)) fail(ErrorCode::Shape, "the range has no end");
  const Value numbers = arange(count > 0 ? static_cast<int64_t>(count) : 0, Dtype::Float64) * step + start;
  return cast(numbers, dtypeOf(call));
}

Value reshaped(Call call) {
  const Dims shape = call["shape"].asDims();
  if (std::count(shape.begin(), shape.end(), kUnknown) > 1) fail(ErrorCode::Shape, "only one size can be -1");
  return reshape(call.x(), shape);
}

Value squeezed(Call call) {
  if (!call["dim"].isNull()) return squeeze(call.x(), call.dims());
  if (!isKnown(call.x().shape())) fail(ErrorCode::Shape, "name the axes to drop from {}", call.x().shape());
  Dims ones;
  for (const int64_t axis : call.dims()) {
    if (call.x().dim(axis) == 1) ones.push_back(axis);
  }
  return squeeze(call.x(), ones);
}

/// -1 keeps a size.
Value expanded(Call call) {
  Shape shape = call["shape"].asDims();
  for (size_t back = 1; back <= shape.size(); ++back) {
    int64_t& size = shape[shape.size() - back];
    if (size == kUnknown) size = call.x().dim(-static_cast<int64_t>(back));
  }
  return broadcastTo(call.x(), shape);
}

Value tiled(Call call) {
  Value x = call.x();
  const Dims repeats = call["repeats"].asDims();
  while (x.rank() < repeats.size()) x = unsqueeze(x, 0);
  return tile(x, joinDims(Dims(x.rank() - repeats.size(), 1), repeats));
}

Value flipped(Call call) {
  Value x = call.x();
  for (const int64_t axis : call.dims()) x = flip(x, axis);
  return x;
}

Value narrowed(Call call) {
  const int64_t size = call.x().dim(call["dim"].asInteger());
  const int64_t length = call["length"].asInteger();
  int64_t start = call["start"].asInteger();
  if (size == kUnknown) return split(call.x(), {length}, call.dim(0))[0];
  start += start < 0 ? size : 0;
  if (start < 0 || length < 0 || length > size - start) {
    fail(ErrorCode::Shape, "{} from {} is not within an axis of {}", length, start, size);
  }
  return slice(call.x(), call.dim(0), start, start + length);
}

int64_t knownSize(Call call) {
  const int64_t size = call.x().dim(call.dim(0));
  if (size == kUnknown)
    fail(ErrorCode::Shape, "the count of parts depends on an axis whose size is not known");
  return size;
}

Values partsOfSize(Call call, int64_t each) {
  constexpr int64_t kMostParts = 1 << 16;
  const int64_t size = knownSize(call);
  if (each < 1 || size / each > kMostParts)
    fail(ErrorCode::Shape, "cannot split {} into parts of {}", size, each);
  Dims sizes(size / each, each);
  if (size % each != 0) sizes.push_back(size % each);
  return split(call.x(), sizes, call.dim(0));
}

Values splitUp(Call call) {
  const Dynamic sizes = call["sizes"];
  return sizes.is(Dynamic::Kind::List) ? split(call.x(), sizes.asDims(), call.dim(0))
                                       : partsOfSize(call, sizes.asInteger());
}

Values chunked(Call call) {
  const int64_t count = call["chunks"].asInteger();
  const int64_t size = call.x().dim(call.dim(0));
  if (count < 1 || size <= 0) return chunk(call.x(), count, call.dim(0));
  return partsOfSize(call, (size - 1) / count + 1);
}

Values unbound(Call call) {
  Values parts = partsOfSize(call, 1);
  for (Value& part : parts) part = squeeze(part, {call.dim(0)});
  return parts;
}

/// PyTorch's order: pairs of amounts, from the last axis backwards.
Value padded(Call call) {
  const Value x = call.x();
  const Dims amounts = call["pad"].asDims();
  if (amounts.size() % 2 != 0 || amounts.size() > 2 * x.rank()) {
    fail(ErrorCode::Shape, "expected up to {} pairs of amounts, got {} numbers", x.rank(), amounts.size());
  }
  Dims before(x.rank(), 0);
  Dims after = before;
  for (size_t i = 0; i < amounts.size(); ++i)
    (i % 2 == 0 ? before : after)[x.rank() - 1 - i / 2] = amounts[i];
  return pad(x, before, after, call.padMode("mode", "constant"), call["value"].numberOr(0));
}

template <Value (*kReduce)(const Value&, const Dims&, bool)>
Value reduction(Call call) {
  return kReduce(call.x(), call.dims(), call.keepDims());
}

/// Sums and products of 8-bit integers would wrap.
Value widened(const Value& x) {
  return isInteger(x.dtype()) && itemSize(x.dtype()) == 1 ? cast(x, Dtype::Int32) : x;
}

Value sumOf(const Value& x, const Dims& axes, bool keepDims) { return sum(widened(x), axes, keepDims); }
Value productOf(const Value& x, const Dims& axes, bool keepDims) { return prod(widened(x), axes, keepDims); }

Value anyOf(const Value& x, const Dims& axes, bool keepDims) {
  return max(cast(x, Dtype::Bool), axes, keepDims);
}
Value allOf(const Value& x, const Dims& axes, bool keepDims) {
  return min(cast(x, Dtype::Bool), axes, keepDims);
}

Value spread(Call call) {
  return variance(call.x(), call.dims(), call.keepDims(), call["correction"].numberOr(1));
}

Value norm(Call call) {
  const double order = call["p"].numberOr(2);
  const Value sizes = ops::abs(asFloat(call.x()));
  if (std::isinf(order)) return (order > 0 ? max : min)(sizes, call.dims(), call.keepDims());
  if (order == 0) return sum(cast(ne(sizes, 0.0), sizes.dtype()), call.dims(), call.keepDims());
  const Value total = sum(ops::pow(sizes, order), call.dims(), call.keepDims());
  // The root has no gradient at zero; PyTorch takes it as zero.
  const Value safe = where(eq(total, 0.0), 1.0, total);
  return where(eq(total, 0.0), 0.0, order == 2 ? ops::sqrt(safe) : ops::pow(safe, 1 / order));
}

template <Value (*kPick)(const Value&, int64_t, bool)>
Value position(Call call) {
  if (!call["dim"].isNull()) return kPick(call.x(), call.dim(0), call.keepDims());
  return reshape(kPick(flatten(call.x()), 0, false), Shape(call.keepDims() ? call.x().rank() : 0, 1));
}

template <Combine kCombine>
Value scatterAlong(Call call) {
  return putAlong(call.x(), call.indices(1), call.beside(2, call.x().dtype()), call["dim"].asInteger(),
                  kCombine);
}

template <Combine kCombine>
Value scatterAt(Call call) {
  return scatterNd(call.x(), call.indices(1), call.beside(2, call.x().dtype()), kCombine, Negatives::Refuse);
}

Value oneHotOf(Call call) {
  // Picking rows of the identity would cost classes squared; this only borrows the range check of `take`.
  const int64_t classes = call["numClasses"].asInteger();
  if (classes < 0) fail(ErrorCode::Shape, "cannot have {} classes", classes);
  return oneHot(take(arange(classes), call.indices(0), 0, Negatives::Refuse), classes, dtypeOf(call));
}

Value sortOrder(Call call) { return argSort(call.x(), call.dim(-1), call["descending"].boolOr(false)); }

constexpr std::array kOps = std::to_array<NamedOp>({
    {"tensor", "x dtype", [](Call c) { return c["dtype"].isNull() ? c.x() : cast(c.beside(0, Dtype::Float64), dtypeOf(c)); }},
    {"zeros", "shape dtype", [](Call c) { return filled(c, 0); }},
    {"ones", "shape dtype", [](Call c) { return filled(c, 1); }},
    {"full", "shape value dtype", [](Call c) { return filled(c, c["value"]); }},
    {"zerosLike", "x", [](Call c) { return fullLike(c.x(), 0); }},
    {"onesLike", "x", [](Call c) { return fullLike(c.x(), 1); }},
    {"fullLike", "x value", [](Call c) { return fullLike(c.x(), c["value"].asNumber()); }},
    {"arange", "start end step dtype", range},
    {"eye", "n dtype", [](Call c) { return oneHot(arange(Dynamic::list({c["n"].asInteger()}).asShape()[0]), c["n"].asInteger(), dtypeOf(c)); }},
    {"size", "x dim", [](Call c) { return sizeOf(c["dim"].isNull() ? flatten(c.x()) : c.x(), c.dim(0)); }},

    {"reshape", "x shape", reshaped},
    {"flatten", "x startDim endDim", [](Call c) { return flatten(c.x(), c["startDim"].integerOr(0), c["endDim"].integerOr(-1)); }},
    {"squeeze", "x dim", squeezed},
    {"unsqueeze", "x dim", [](Call c) { return unsqueeze(c.x(), c["dim"].asInteger()); }},
    {"expand", "x shape", expanded},
    {"expandAs", "x x", [](Call c) { return broadcastLike(c.x(), c.x(1)); }},
    {"permute", "x dims", [](Call c) { return permute(c.x(), c["dims"].asDims()); }},
    {"transpose", "x dim0 dim1", [](Call c) { return transpose(c.x(), c["dim0"].integerOr(-2), c["dim1"].integerOr(-1)); }},
    {"movedim", "x source destination", [](Call c) { return moveAxis(c.x(), c["source"].asInteger(), c["destination"].asInteger()); }},
    {"flip", "x dim", flipped},
    {"tile", "x repeats", tiled},
    {"cat", "xs dim", [](Call c) { return concat(c.together(), c.dim(0)); }},
    {"stack", "xs dim", [](Call c) { return stack(c.together(), c.dim(0)); }},
    {"split", "x sizes dim", nullptr, splitUp},
    {"chunk", "x chunks dim", nullptr, chunked},
    {"unbind", "x dim", nullptr, unbound},
    {"pad", "x pad mode value", padded},
    {"tril", "x diagonal", [](Call c) { return triangle(c.x(), false, static_cast<double>(c["diagonal"].integerOr(0))); }},
    {"triu", "x diagonal", [](Call c) { return triangle(c.x(), true, static_cast<double>(c["diagonal"].integerOr(0))); }},

    {"slice", "x dim start end step",
     [](Call c) {
       const int64_t step = c["step"].integerOr(1);
       return slice(c.x(), c.dim(0), c["start"].integerOr(step > 0 ? 0 : -1), c["end"].integerOr(step > 0 ? INT64_MAX : INT64_MIN), step);
     }},
    {"narrow", "x dim start length", narrowed},
    {"select", "x dim index", [](Call c) { return select(c.x(), c["dim"].asInteger(), c["index"].asInteger()); }},
    {"indexSelect", "x dim x", [](Call c) { return take(c.x(), c.indices(1), c["dim"].asInteger()); }},
    {"gather", "x dim x", [](Call c) { return takeAlong(c.x(), c.indices(1), c["dim"].asInteger()); }},
    {"scatter", "x dim x x", scatterAlong<Combine::Replace>},
    {"scatterAdd", "x dim x x", scatterAlong<Combine::Add>},
    {"gatherNd", "x x", [](Call c) { return gatherNd(c.x(), c.indices(1)); }},
    {"scatterNdUpdate", "x x x", scatterAt<Combine::Replace>},
    {"scatterNdAdd", "x x x", scatterAt<Combine::Add>},
    {"oneHot", "x numClasses dtype", oneHotOf},

    {"sum", "x dim keepdim", reduction<sumOf>},
    {"mean", "x dim keepdim", reduction<mean>},
    {"prod", "x dim keepdim", reduction<productOf>},
    {"amax", "x dim keepdim", reduction<max>},
    {"amin", "x dim keepdim", reduction<min>},
    {"any", "x dim keepdim", reduction<anyOf>},
    {"all", "x dim keepdim", reduction<allOf>},
    {"logsumexp", "x dim keepdim", reduction<logSumExp>},
    {"var", "x dim keepdim correction", spread},
    {"std", "x dim keepdim correction", [](Call c) { return deviation(c.x(), c.dims(), c.keepDims(), c["correction"].numberOr(1)); }},
    {"norm", "x p dim keepdim", norm},
    {"argmax", "x dim keepdim", position<argMax>},
    {"argmin", "x dim keepdim", position<argMin>},
    {"cumsum", "x dim", [](Call c) { return cumSum(widened(c.x()), c["dim"].asInteger()); }},
    {"argsort", "x dim descending", sortOrder},
    {"sort", "x dim descending", nullptr,
     [](Call c) {
       const Value order = sortOrder(c);
       return Values{takeAlong(c.x(), order, c.dim(-1)), order};
     }},
    {"topk", "x k dim largest", nullptr, [](Call c) { return topK(c.x(), c["k"].asInteger(), c.dim(-1), c["largest"].boolOr(true)); }},

    {"rand", "shape dtype key", [](Call c) { return uniform(c.key(), shapeOf(c), dtypeOf(c)); }},
    {"randn", "shape dtype key", [](Call c) { return normal(c.key(), shapeOf(c), dtypeOf(c)); }},
    {"randLike", "x key", [](Call c) { return uniformLike(c.key(), c.x()); }},
    {"randnLike", "x key", [](Call c) { return normalLike(c.key(), c.x()); }},
    {"randint", "low high shape dtype key",
     [](Call c) {
       const auto low = static_cast<double>(c["low"].asInteger());
       const auto high = static_cast<double>(c["high"].asInteger());
       if (low >= high) fail(ErrorCode::Structure, "low must be below high");
       const Value drawn = ops::floor(uniform(c.key(), shapeOf(c), Dtype::Float64) * (high - low)) + low;
       return cast(drawn, c["dtype"].dtypeOr(Dtype::Int64));
     }},
    {"bernoulli", "x key", [](Call c) { return cast(lt(uniformLike(c.key(), c.x()), c.x()), c.x().dtype()); }},
    {"categorical", "x key", [](Call c) { return categorical(c.key(), c.x()); }},
});

}  // namespace

std::span<const NamedOp> tensorOps() { return kOps; }

}  // namespace reflexarc
