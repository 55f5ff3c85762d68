#include <cfloat>

#include "core/error.h"
#include "io/scanning.h"
#include "models/tensorflow/operators.h"

namespace reflexarc::tensorflow {
namespace {

/// Python's indexing, from inputs 1 to 3. The axes behind an ellipsis count from the end, so the rank is not
/// needed.
class StridedSlice {
 public:
  explicit StridedSlice(const Call& call) : call_(call) {}

  Term apply(Term x) const {
    const int64_t count = entryCount();
    int64_t ellipsis = 0;
    for (int64_t axis = 0; ellipsis < count && !isSet("ellipsis_mask", ellipsis); ++ellipsis) {
      axis += applyEntry(ellipsis, axis, x);
    }
    for (int64_t entry = count - 1, axis = -1; entry > ellipsis; --entry) axis -= applyEntry(entry, axis, x);
    return x;
  }

 private:
  enum Input : uint8_t { kBegin = 1, kEnd, kStrides };
  static constexpr size_t kMaskBits = 32;

  int64_t entryCount() const {
    for (const size_t input : {kStrides, kBegin, kEnd}) {
      const Tensor* known = call_[input].constant();
      const size_t count =
          known != nullptr ? known->size() : call_.translation.operandsOf(call_[input], "Pack").size();
      if (count > kMaskBits) fail(ErrorCode::Format, "it cannot have {} entries", count);
      if (known != nullptr || count > 0) return static_cast<int64_t>(count);
    }
    fail(ErrorCode::Unsupported, "whose count of axes is computed");
  }

  bool isSet(const char* mask, int64_t entry) const { return ((call_.node.integer(mask) >> entry) & 1) != 0; }

  /// Taken from before they were packed, so that one index that moves does not make the others move.
  Term entryOf(Input input, int64_t entry) const {
    const Tensor* known = call_[input].constant();
    if (known != nullptr && entry < static_cast<int64_t>(known->size())) {
      return call_.term(call_.builder.integer(known->integer(entry)));
    }
    const Terms packed = call_.translation.operandsOf(call_[input], "Pack");
    return entry < std::ssize(packed) && packed[entry] ? packed[entry] : call_[input].select(0, entry);
  }

  /// Gives how many axes the result has for this entry.
  int64_t applyEntry(int64_t entry, int64_t axis, Term& x) const {
    if (isSet("new_axis_mask", entry)) {
      x = x.unsqueeze(axis);
      return 1;
    }
    if (isSet("shrink_axis_mask", entry)) {
      x = gather(x, entryOf(kBegin, entry), axis);
      return 0;
    }
    const Term stride = entryOf(kStrides, entry);
    const bool isDense = stride.constant() != nullptr && stride.constant()->integers() == Dims{1};
    if (isDense && isSet("begin_mask", entry) && isSet("end_mask", entry)) return 1;
    const auto bound = [&](const char* mask, Input input, int64_t forward, int64_t backward) -> Operand {
      if (!isSet(mask, entry)) return entryOf(input, entry);
      if (isDense) return Dims{forward};
      return where(less(stride, 0.0), Dims{backward}, Dims{forward});
    };
    x = op("Slice", {x, bound("begin_mask", kBegin, 0, -1), bound("end_mask", kEnd, INT64_MAX, INT64_MIN),
                     Dims{axis}, stride});
    return 1;
  }

  const Call& call_;
};

Item slice(Call& call) {
  const Term begin = call[1].asSizes();
  const Term size = call[2].asSizes();
  return op("Slice", {call[0], begin, where(less(size, 0.0), call[0].shape(), begin + size)});
}

Item gatherAlongAxis(Call& call) {
  const Term axis = call.has(2) ? call[2] : call.term(call.builder.integer(0));
  return gatherAlong(call[0], call[1], axis, call.node.integer("batch_dims"));
}

/// An index below zero gives no hot element, as one past the depth does.
Item oneHot(Call& call) {
  const Term indices = call[0].cast(Dtype::Int64);
  return op(
      "OneHot",
      {where(less(indices, 0.0), call[1].cast(Dtype::Int64), indices), call[1], stack({call[3], call[2]})},
      {{"axis", call.node.integer("axis", -1)}});
}

Item topK(Call& call) {
  const Terms top = opWithOutputs(2, "TopK", {call[0], call[1]});
  return call.outputs(Terms{top[0], top[1].cast(call.dtype("index_type", Dtype::Int32))});
}

Item sparseToDense(Call& call) {
  const Term shape = call[1].asSizes();
  const Term indices = reshape(call[0], concat({Dims{-1}, shape.shape()}));
  return scatter(op("Expand", {call[3], shape}), indices, op("Expand", {call[2], indices.size(0)}), "Update");
}

/// What an empty segment gives.
double neutralValue(std::string_view reduction, Dtype dtype) {
  if (reduction == "Sum" || reduction == "Prod") return reduction == "Prod" ? 1 : 0;
  const double largest = dtype == Dtype::Float32 ? FLT_MAX : dtype == Dtype::Int32 ? INT32_MAX : DBL_MAX;
  return reduction == "Min" ? largest : dtype == Dtype::Int32 ? INT32_MIN : -largest;
}

/// Rows with a negative segment go to one more, which is dropped.
Item reduceSegments(Call& call) {
  const std::string_view reduction = textAfter(call.node.op, "Segment");
  const Term x = call[0];
  const Term segments = call[1].cast(Dtype::Int64);
  const Term count = call.has(2) ? call[2].asSizes() : segments.slice(0, -1) + 1.0;
  const Term rest = op("Slice", {x.shape(), segments.rank(), x.rank()});
  const Term empty = filled(concat({count + 1.0, rest}), neutralValue(reduction, call.dtype("T")), x);
  const Term places = where(less(segments, 0.0), count.select(0, 0), segments).unsqueeze(-1);
  return scatter(empty, places, x,
                 reduction == "Sum"    ? "Add"
                 : reduction == "Prod" ? "Mul"
                                       : reduction)
      .slice(0, 0, -1);
}

Item searchSorted(Call& call) {
  const Term isBefore =
      op(call.node.op == "LowerBound" ? "Less" : "LessOrEqual", {call[0].unsqueeze(1), call[1].unsqueeze(2)});
  return reduce("ReduceSum", isBefore.cast(call.dtype("out_type", Dtype::Int32)), Dims{2});
}

/// TensorFlow 1 finds the free axes of `tensordot` this way.
Item listDifference(Call& call) {
  const Term matches = reduce("ReduceSum", equal(call[0].unsqueeze(1), call[1]).cast(Dtype::Int32), Dims{1});
  const Term places = op("NonZero", {equal(matches, 0.0)}).flattened();
  return call.outputs(Terms{gather(call[0], places), places.cast(call.dtype("out_idx", Dtype::Int32))});
}

Item setDiagonal(Call& call) {
  if (call.has(2) && call.constant(2) != Dims{0} && call.constant(2) != Dims{0, 0})
    fail(ErrorCode::Unsupported, "off the main diagonal");
  const Term rows = countTo(call[0].size(-2)).unsqueeze(1);
  const Term values = gather(call[1], op("Min", {rows, call[1].size(-1) - 1.0}), -1);
  return where(equal(rows, countTo(call[0].size(-1))), values, call[0]);
}

constexpr bool kLinear = true;

constexpr Operator kOperators[] = {
    {"Gather GatherV2", gatherAlongAxis, kLinear},
    {"GatherNd ResourceGatherNd",
     [](Call& call) -> Item {
       return op("GatherND", {call[0], call[1]});
     },
     kLinear},
    {"ListDiff", listDifference, false, "out idx"},
    {"LowerBound UpperBound", searchSorted},
    {"MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3", setDiagonal, kLinear},
    {"OneHot", oneHot},
    {"ScatterNd",
     [](Call& call) -> Item { return scatter(filled(call[2], 0, call[1]), call[0], call[1], "Add"); },
     kLinear},
    {"SegmentSum UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum",
     reduceSegments},
    {"Slice", slice, kLinear},
    {"SparseToDense", sparseToDense},
    {"StridedSlice", [](Call& call) -> Item { return StridedSlice(call).apply(call[0]); }, kLinear},
    {"TensorScatterAdd TensorScatterMax TensorScatterMin TensorScatterSub TensorScatterUpdate",
     [](Call& call) -> Item {
       return scatter(call[0], call[1], call[2], textAfter(call.node.op, "Scatter"));
     }},
    {"TensorStridedSliceUpdate", [](Call& call) -> Item { return assignSlice(call, call[0]); }, kLinear},
    {"TopKV2", topK, false, "values indices"},
    {"Where",
     [](Call& call) -> Item {
       return op("NonZero", {call[0]}).permute({1, 0}).cast(call.translation.indexDtype);
     }},
};

}  // namespace

Operators indexingOperators() { return kOperators; }

Term scatter(const Term& x, const Term& indices, const Term& updates, std::string_view reduction) {
  const char* name = reduction == "Update" ? "none"
                     : reduction == "Mul"  ? "mul"
                     : reduction == "Max"  ? "max"
                     : reduction == "Min"  ? "min"
                                           : "add";
  return op("ScatterND", {x, indices, reduction == "Sub" ? -updates : updates}, {{"reduction", name}});
}

Term assignSlice(const Call& call, const Term& x) {
  const Term places = StridedSlice(call).apply(reshape(countTo(op("Size", {x})), x.shape()));
  const Term values = op("Expand", {call[4], places.shape()});
  return reshape(scatter(x.flattened(), places.unsqueeze(-1), values, "Update"), x.shape());
}

Term gatherAlong(const Term& x, const Term& indices, const Term& axis, int64_t batchRank) {
  if (batchRank == 0) return op("Gather", {x, indices}, {axis.asAttribute("axis")});
  const Term batchEnd = op("Mod", {Dims{batchRank}, indices.rank() + (batchRank < 0 ? 0.0 : 1.0)});
  const Term at = op("Mod", {axis.asSizes(), x.rank()});
  const auto sizes = [](const Term& of, const Operand& begin, const Operand& end) {
    return op("Slice", {of.shape(), begin, end});
  };
  const auto product = [](const Term& factors) { return reduce("ReduceProd", factors, Dims{0}, true); };
  const Term batch = sizes(x, Dims{0}, batchEnd);
  const Term outer = sizes(x, batchEnd, at);
  const Term inner = sizes(x, at + 1.0, x.rank());
  const Term picks = sizes(indices, batchEnd, indices.rank());
  // GatherND takes the axis right behind the batch.
  const Term rows =
      reshape(x, concat({product(batch), product(outer), gather(x.shape(), at), product(inner)}));
  const Term picked =
      op("GatherND",
         {rows.permute({0, 2, 1, 3}), reshape(indices, concat({product(batch), product(picks), Dims{1}}))},
         {{"batch_dims", 1}});
  return reshape(picked.permute({0, 2, 1, 3}), concat({batch, outer, picks, inner}));
}

}  // namespace reflexarc::tensorflow
