#include "api/tensor_input.h"

#include <cmath>
#include <cstring>

#include "core/convert.h"
#include "core/error.h"

namespace reflexarc {
namespace {

using Kind = Dynamic::Kind;

bool isPlainScalar(const Dynamic& value) {
  return value.is(Kind::Number) || value.is(Kind::Bool) || value.is(Kind::BigInt);
}

bool isShapedData(const Dynamic& value) {
  return hasShapeEntry(value) && (value["data"].is(Kind::Tensor) || value["data"].is(Kind::List));
}

/// Follows first items down to a scalar, a typed array or an empty array, noting the sizes on the way.
const Dynamic& firstLeaf(const Dynamic& value, Shape& shape) {
  const Dynamic* at = &value;
  while (at->is(Kind::List)) {
    shape.push_back(static_cast<int64_t>(at->asList().size()));
    if (at->asList().empty()) break;
    at = at->asList().data();
  }
  if (at->is(Kind::Tensor)) shape = joinDims(shape, at->asTensor().shape());
  return *at;
}

Tensor convertTyped(const Tensor& data, Dtype dtype, bool allowDowncast) {
  const bool feedsBool = data.dtype() == Dtype::Uint8 && dtype == Dtype::Bool;
  if (!allowDowncast && !feedsBool && !widens(data.dtype(), dtype)) {
    fail(ErrorCode::Dtype,
         "expected {}, got {}, which does not fit in it; convert it or set allowInputDowncast", dtype,
         data.dtype());
  }
  return data.converted(dtype);
}

void storeScalar(const Dynamic& value, Dtype dtype, uint8_t* out) {
  if (!isPlainScalar(value)) {
    fail(value.is(Kind::String) ? ErrorCode::Dtype : ErrorCode::Structure, "expected {} data, got {}", dtype,
         value.describe());
  }
  const double real = value.is(Kind::Bool) ? static_cast<double>(value.asBool()) : value.asNumber();
  if (isFloat(dtype)) {
    storeReals(&real, 1, 1, dtype, out);
    return;
  }
  const bool isWhole =
      value.is(Kind::BigInt) || (real == std::trunc(real) && real >= -0x1p63 && real < 0x1p63);
  const int64_t integer = value.is(Kind::BigInt) ? value.asInteger() : saturatingInteger(real);
  int64_t stored = 0;
  storeIntegers(&integer, 1, 1, dtype, out);
  loadIntegers(dtype, out, 1, 1, &stored);
  if (!isWhole || stored != integer) {
    fail(ErrorCode::Dtype, "expected {}, got {}, which it cannot hold exactly", dtype, value.describe());
  }
}

void fill(const Dynamic& value, const Tensor& tensor, size_t axis, bool allowDowncast, uint8_t*& out) {
  const Shape& shape = tensor.shape();
  if (value.is(Kind::Tensor) && value.asTensor().shape() == subDims(shape, axis)) {
    const Tensor row = convertTyped(value.asTensor(), tensor.dtype(), allowDowncast);
    std::memcpy(out, row.data(), row.byteCount());
    out += row.byteCount();
  } else if (axis == shape.size() && !value.is(Kind::List) && !value.is(Kind::Tensor)) {
    storeScalar(value, tensor.dtype(), out);
    out += itemSize(tensor.dtype());
  } else if (axis < shape.size() && value.is(Kind::List) &&
             static_cast<int64_t>(value.asList().size()) == shape[axis]) {
    for (const Dynamic& item : value.asList()) fill(item, tensor, axis + 1, allowDowncast, out);
  } else {
    fail(ErrorCode::Shape, "the nested array is ragged: expected shape {} in it, got {}",
         subDims(shape, axis), value.describe());
  }
}

Dtype naturalDtype(const Dynamic& leaf) {
  if (leaf.is(Kind::Tensor)) return leaf.asTensor().dtype();
  if (leaf.is(Kind::Bool)) return Dtype::Bool;
  return leaf.is(Kind::BigInt) ? Dtype::Int64 : Dtype::Float32;
}

Dtype computedDtype(Dtype stored) {
  if (isComputed(stored)) return stored;
  if (isFloat(stored)) return Dtype::Float32;
  return itemSize(stored) <= 2 ? Dtype::Int32 : Dtype::Int64;
}

Tensor readBare(const Dynamic& value, std::optional<Dtype> dtype, bool allowDowncast) {
  Shape shape;
  const Dtype target = dtype.value_or(computedDtype(naturalDtype(firstLeaf(value, shape))));
  checkRank(shape);
  if (value.is(Kind::Tensor)) return convertTyped(value.asTensor(), target, allowDowncast);
  Tensor tensor(target, shape);
  uint8_t* out = tensor.data();
  fill(value, tensor, 0, allowDowncast, out);
  return tensor;
}

/// `data` in the dtype that its `dtype` field claims.
Tensor claimedData(const Dynamic& data, Dtype claimed) {
  if (!data.is(Kind::Tensor)) return readBare(data, claimed, false);
  const Tensor& typed = data.asTensor();
  if (isFloat(claimed) && itemSize(claimed) == 2 && typed.dtype() == Dtype::Uint16) {
    return {claimed, typed.shape(), typed.storage()};
  }
  if (typed.dtype() != claimed && (claimed != Dtype::Bool || typed.dtype() != Dtype::Uint8)) {
    fail(ErrorCode::Dtype, "the dtype is given as {}, but the data is {}", claimed, typed.dtype());
  }
  return typed.converted(claimed);
}

Tensor read(const Dynamic& value, std::optional<Dtype> dtype, bool allowDowncast) {
  if (!isShapedData(value)) {
    if (value.is(Kind::Map) && !value["dims"].isNull()) {
      fail(ErrorCode::Structure, "a tensor is { shape, data } here: give its dims as shape");
    }
    return readBare(value, dtype, allowDowncast);
  }
  const Shape shape = value["shape"].asShape();
  if (!isKnown(shape)) fail(ErrorCode::Shape, "the shape {} of a tensor must have every size", shape);
  const Dynamic data = value["dtype"].isNull()
                           ? value["data"]
                           : claimedData(value["data"], parseDtype(value["dtype"].asString()));
  return readBare(data, dtype, allowDowncast).reshaped(shape);
}

/// `value` with the dtype `stored` claimed for its data, if that is bare 16-bit words.
Dynamic withWordsAs(Dtype stored, const Dynamic& value) {
  if (value.is(Kind::Tensor) && value.asTensor().dtype() == Dtype::Uint16) return claimedData(value, stored);
  if (!isShapedData(value) || !value["dtype"].isNull()) return value;
  return Dynamic::map({{"shape", value["shape"]}, {"data", withWordsAs(stored, value["data"])}});
}

Shape filledShape(const Shape& declared, int64_t count) {
  Shape shape = declared;
  int64_t* open = nullptr;
  for (int64_t& size : shape) {
    if (size != kUnknown) continue;
    if (open != nullptr) {
      fail(ErrorCode::Shape,
           "{} flat values cannot fill {}, which has two unknown axes; give { shape, data }", count,
           declared);
    }
    open = &size;
    size = 1;
  }
  const int64_t known = elementCount(shape);
  if (open != nullptr) *open = known == 0 ? 0 : count / known;
  if (elementCount(shape) != count)
    fail(ErrorCode::Shape, "expected shape {}, got {} values", declared, count);
  return shape;
}

}  // namespace

Tensor tensorFrom(const Dynamic& value, const TensorType& declared, bool allowDowncast) {
  Tensor tensor = read(value, declared.dtype, allowDowncast);
  if (tensor.shape().size() == 1 && !value.is(Kind::Map)) {
    return tensor.reshaped(filledShape(declared.shape, tensor.shape()[0]));
  }
  if (!compatible(tensor.shape(), declared.shape)) {
    fail(ErrorCode::Shape, "expected shape {}, got {}", declared.shape, tensor.shape());
  }
  return tensor;
}

Tensor inputTensorFrom(const Dynamic& value, const Spec& spec, bool allowDowncast) {
  const bool takesBits = spec.storedDtype && isFloat(*spec.storedDtype);
  const Dynamic given = takesBits ? withWordsAs(*spec.storedDtype, value) : value;
  if (spec.hasRank) return tensorFrom(given, spec, allowDowncast);
  Tensor tensor = read(given, spec.dtype, allowDowncast);
  if (tensor.shape().size() != 1 || given.is(Kind::Map)) return tensor;
  return tensor.reshaped(joinDims(Shape(spec.shape.size() - 1, 1), tensor.shape()));
}

Tensor tensorFrom(const Dynamic& value, std::optional<Dtype> dtype) { return read(value, dtype, false); }

bool hasShapeEntry(const Dynamic& value) {
  if (!value.is(Kind::Map) || !value["shape"].is(Kind::List)) return false;
  const Dynamic first = value["shape"].at(0);
  return !first.is(Kind::Map) && !first.is(Kind::List) && !first.is(Kind::Object);
}

bool looksLikeTensor(const Dynamic& value) {
  if (!value.is(Kind::List)) return isPlainScalar(value) || value.is(Kind::Tensor) || isShapedData(value);
  for (const Dynamic& item : value.asList()) {
    if (!isPlainScalar(item) && !(item.is(Kind::List) && looksLikeTensor(item))) return false;
  }
  return !value.asList().empty();
}

}  // namespace reflexarc
