#include "runtime/fast_kernels.h"

#include <cstring>

#include "graph/ops.h"
#include "kernels/copy.h"
#include "kernels/indexing.h"
#include "kernels/product.h"
#include "kernels/reduce.h"
#include "kernels/rows.h"
#include "transforms/fusion/fused_primitives.h"

// Turns nodes into the plain descriptions that src/kernels runs.
namespace reflexarc {
namespace {

using fusion::Operation;
using fusion::View;
using fusion::Views;
using kernels::Grid;
using kernels::Strided;
using Offsets = std::vector<int32_t>;

float* floats(void* address) { return static_cast<float*>(address); }
int countOf(const Shape& shape, size_t begin, size_t end) {
  return static_cast<int>(elementCount(shape, begin, end));
}

/// Drops the axes of one element from views of one shape, and merges neighbours that all of them can.
void mergeAxes(Views& views) {
  for (size_t axis = views[0].rank(); axis-- > 0;) {
    const bool isSingle = views[0].shape[axis] == 1;
    bool merges = !isSingle && axis + 1 < views[0].rank();
    for (const View& view : views) {
      merges = merges && view.strides[axis] == view.strides[axis + 1] * view.shape[axis + 1];
    }
    if (!isSingle && !merges) continue;
    for (View& view : views) {
      if (merges) view.shape[axis + 1] *= view.shape[axis];
      view.shape = eraseDim(view.shape, axis);
      view.strides = eraseDim(view.strides, axis);
    }
  }
}

Grid gridOf(const Shape& shape) {
  Grid grid;
  for (size_t i = 0; i < shape.size(); ++i) {
    grid.sizes[i] = static_cast<int32_t>(shape[shape.size() - 1 - i]);
    if (i >= 2) grid.planes *= grid.sizes[i];
  }
  return grid;
}

Strided stridedOf(const View& view, size_t buffer, Dtype dtype) {
  const auto itemBytes = static_cast<int64_t>(itemSize(dtype));
  Strided strided{static_cast<int>(buffer), static_cast<int32_t>(view.offset * itemBytes)};
  for (size_t i = 0; i < view.rank(); ++i) {
    strided.strides[i] = static_cast<int32_t>(view.strides[view.rank() - 1 - i] * itemBytes);
  }
  return strided;
}

Kernel copyKernel(const Node& node) {
  const size_t count = node.inputs.size();
  const Dtype dtype = node.type().dtype;
  std::vector<kernels::Copy> copies(count);
  for (size_t i = 0; i < count; ++i) {
    const View place =
        node.is(fusion::kStrided) ? View::dense({}, node.type().shape) : View::at(node, count + i);
    const Dims order = place.memoryOrder();
    Views pair{View::at(node, i).permuted(order), place.permuted(order)};
    mergeAxes(pair);
    // A transpose runs in tiles when the source's adjacent axis gives the rows.
    const auto rank = static_cast<int64_t>(pair[0].rank());
    for (int64_t axis = 0; axis + 2 < rank; ++axis) {
      if (pair[0].strides[axis] != 1) continue;
      for (View& view : pair)
        view = view.permuted(insertDim(eraseDim(dimRange(0, rank), axis), rank - 2, axis));
      break;
    }
    copies[i] = {gridOf(pair[0].shape), stridedOf(pair[0], i, dtype), stridedOf(pair[1], count, dtype)};
  }
  return {[copies = std::move(copies), itemBytes = static_cast<int>(itemSize(dtype))](void* const* buffers) {
    kernels::runCopies(copies, itemBytes, buffers);
  }};
}

Kernel chainKernel(const Node& node) {
  Views views = fusion::viewsOf(node);
  views.push_back(View::dense({}, node.type().shape));
  mergeAxes(views);
  const Strided output = stridedOf(views.back(), node.inputs.size(), node.type().dtype);
  const auto operand = [&](size_t at) {
    const int64_t index = node.integer(at);
    return index == fusion::kCarried ? output : stridedOf(views[index], index, node.inputs[index].dtype());
  };
  std::vector<kernels::Link> links(node.attributes.numbers.size() / 3);
  for (size_t i = 0; i < links.size(); ++i) {
    links[i] = {kernels::planeKernel(fusion::operationAt(node, 3 * i)), operand(3 * i + 1),
                operand(3 * i + 2)};
  }
  return {[grid = gridOf(views[0].shape), links = std::move(links), output](void* const* buffers) {
    kernels::runChain(grid, links, output, buffers);
  }};
}

/// The offset of each position along `axes`, in row-major order, counted from `start`.
Offsets offsetsAlong(const View& view, const Dims& axes, int64_t start = 0) {
  Offsets offsets(elementCount(pickDims(view.shape, axes)), static_cast<int32_t>(start));
  size_t block = 1;
  for (size_t i = axes.size(); i-- > 0;) {
    const size_t end = block * view.shape[axes[i]];
    const auto stride = static_cast<int32_t>(view.strides[axes[i]]);
    for (size_t at = block; at < end; ++at) offsets[at] = offsets[at - block] + stride;
    block = end;
  }
  return offsets;
}

/// Owns the tables that a kernels::Patches points into.
struct PatchTables {
  Offsets rows;
  Offsets taps;

  /// The taps lie along the axes from `firstTap` up to `endTap`, and a run along the rest.
  kernels::Patches describe(const View& view, const Dims& rowAxes, size_t firstTap, size_t endTap) {
    rows = offsetsAlong(view, rowAxes);
    taps = offsetsAlong(view, dimRange(static_cast<int64_t>(firstTap), static_cast<int64_t>(endTap)),
                        view.offset);
    return {static_cast<int>(rows.size()), static_cast<int>(taps.size()),
            countOf(view.shape, endTap, view.rank()), rows.data(), taps.data()};
  }
};

/// The first axis, from `lowest`, from which the rest of the view is adjacent.
size_t runStart(const View& view, size_t lowest) {
  size_t axis = view.rank() - 1;
  while (axis > lowest &&
         (view.shape[axis - 1] == 1 || view.strides[axis - 1] == countOf(view.shape, axis, view.rank()))) {
    --axis;
  }
  return axis;
}

Kernel productKernel(const Node& node) {
  struct Prepared {
    kernels::Product product;
    PatchTables left;
    Offsets outputRows;
    Offsets residualRows;
    Offsets starts[kernels::kProductOperands];
  };
  const Views views = fusion::viewsOf(node);
  const View output = View::dense({}, node.type().shape);
  const size_t axes = output.rank() - 1;
  Dims rowAxes;
  Dims matrixAxes;
  for (size_t axis = 0; axis < axes; ++axis) {
    (views[1].strides[axis] == 0 ? rowAxes : matrixAxes).push_back(static_cast<int64_t>(axis));
  }

  const auto prepared = std::make_shared<Prepared>();
  kernels::Product& product = prepared->product;
  const auto bind = [&](kernels::ProductOperand& operand, size_t buffer, const View& view, int64_t start) {
    Offsets& starts = prepared->starts[buffer];
    starts = offsetsAlong(view, matrixAxes, start);
    operand = {static_cast<int>(buffer), starts.data()};
  };
  product.matrices = static_cast<int>(elementCount(pickDims(output.shape, matrixAxes)));
  product.columns = static_cast<int>(output.shape.back());
  product.patches = prepared->left.describe(views[0], rowAxes, axes, runStart(views[0], axes));
  bind(product.left, 0, views[0], 0);
  bind(product.packed, 1, views[1], views[1].offset);
  product.weightRange = static_cast<int>(fusion::weightRangeOf(node));
  for (size_t i = 2; i < views.size(); ++i) {
    const bool isBias = i == 2 && fusion::isBias(views[i], views[1]);
    bind(isBias ? product.bias : product.residual, i, views[i], views[i].offset);
    if (!isBias) prepared->residualRows = offsetsAlong(views[i], rowAxes);
  }
  bind(product.output, views.size(), output, 0);
  prepared->outputRows = offsetsAlong(output, rowAxes);
  product.outputOffsets = prepared->outputRows.data();
  product.residualOffsets = prepared->residualRows.data();

  const Operation activation = fusion::operationAt(node, 0);
  product.relu = activation == Operation::Relu;
  if (!product.relu && activation != Operation::Copy) product.activation = kernels::planeKernel(activation);
  product.parameter = static_cast<float>(node.number(1));
  return {[prepared](void* const* buffers) { kernels::multiply(prepared->product, buffers); }};
}

Kernel tapsKernel(const Node& node) {
  const View view = View::at(node, 0);
  const size_t axes = node.type().shape.size() - 1;
  const auto tables = std::make_shared<PatchTables>();
  const kernels::Patches patches =
      tables->describe(view, dimRange(0, static_cast<int64_t>(axes)), axes, view.rank() - 1);
  const int64_t weightsStart = node.inputs.size() > 1 ? View::at(node, 1).offset : -1;
  const auto reduction = static_cast<kernels::Reduction>(node.integer());
  return {[tables, patches, weightsStart, reduction](void* const* buffers) {
    if (weightsStart < 0) return kernels::pool(reduction, patches, floats(buffers[0]), floats(buffers[1]));
    kernels::weighTaps(patches, floats(buffers[0]), floats(buffers[1]) + weightsStart, floats(buffers[2]));
  }};
}

Kernel indexingKernel(const Node& node) {
  using kernels::Transfer;
  const Value& x = node.inputs[0];
  const Value& indices = node.inputs[1];
  Transfer transfer = Transfer::Gather;
  if (node.is(prim::kScatter)) {
    const auto combine = static_cast<ops::Combine>(node.integer(3));
    const bool adds = combine == ops::Combine::Add && x.dtype() == Dtype::Float32;
    if (!adds && combine != ops::Combine::Replace) return {};
    transfer = adds ? Transfer::AddFloats : Transfer::Scatter;
  }
  if (elementCount(x.shape()) == 0 || elementCount(indices.shape()) == 0) return {};
  const auto axis = static_cast<size_t>(node.integer(0));
  const auto batchRank = static_cast<size_t>(node.integer(1));
  kernels::Picks picks{.batches = countOf(x.shape(), 0, batchRank),
                       .slabs = countOf(x.shape(), batchRank, axis),
                       .count = countOf(indices.shape(), batchRank, indices.rank() - 1),
                       .depth = static_cast<int>(indices.dim(-1)),
                       .wrapsNegative = node.integer(2) != 0};
  for (int i = 0; i < picks.depth; ++i) picks.sizes[i] = static_cast<int32_t>(x.shape()[axis + i]);
  picks.rowBytes = countOf(x.shape(), axis + picks.depth, x.rank()) * static_cast<int>(itemSize(x.dtype()));

  return {[=, bytes = x.type().byteCount(),
           reference = node.primitive->reference(node)](void* const* buffers) {
    void* whole = transfer == Transfer::Gather ? buffers[0] : std::memcpy(buffers[3], buffers[0], bytes);
    // The reference kernel names the index that is out of range.
    if (!kernels::transferRows(transfer, picks, static_cast<const int64_t*>(buffers[1]), whole, buffers[2])) {
      reference.run(buffers);
    }
  }};
}

Kernel layerNormKernel(const Node& node) {
  const Shape& shape = node.type().shape;
  return {[rows = countOf(shape, 0, shape.size() - 1), length = static_cast<int>(shape.back()),
           epsilon = static_cast<float>(node.number())](void* const* buffers) {
    kernels::normalize(floats(buffers[0]), rows, length, epsilon, floats(buffers[1]), floats(buffers[2]),
                       floats(buffers[3]));
  }};
}

/// Reductions along one axis, and layers along the last.
Kernel axisKernel(const Node& node) {
  const Primitive* kind = node.primitive;
  const bool isReduction = kind == &prim::kSum || kind == &prim::kMax || kind == &prim::kMin;
  const bool isCell = kind == &prim::kLstmCell || kind == &prim::kGruCell;
  const bool isRowwise =
      isCell || kind == &prim::kSoftmax || kind == &prim::kLogSoftmax || kind == &prim::kNormalize;
  if (isReduction ? node.list().size() != 1 : !isRowwise && kind != &prim::kArgMax) return {};
  const Shape& shape = node.inputs.back().shape();
  if (node.inputs[0].dtype() != Dtype::Float32 || shape.empty() || elementCount(shape) == 0) return {};
  const size_t axis = isRowwise ? shape.size() - 1 : isReduction ? node.list()[0] : node.integer();
  const int outer = countOf(shape, 0, axis);
  const int length = static_cast<int>(shape[axis]);
  const int inner = countOf(shape, axis + 1, shape.size());
  if (kind == &prim::kArgMax && inner > 1) return {};
  const auto number =
      static_cast<float>(node.attributes.numbers.empty() ? 0 : node.attributes.numbers.back());

  return {[=](void* const* buffers) {
    const float* x = floats(buffers[0]);
    float* second = floats(buffers[1]);
    if (kind == &prim::kLstmCell) {
      kernels::lstmCell(x, second, outer, length, floats(buffers[2]), floats(buffers[3]));
    } else if (kind == &prim::kGruCell) {
      kernels::gruCell(x, second, floats(buffers[2]), outer, length, floats(buffers[3]));
    } else if (kind == &prim::kNormalize) {
      kernels::normalize(x, outer, length, number, nullptr, nullptr, second);
    } else if (isRowwise) {
      kernels::softmax(x, outer, length, kind == &prim::kLogSoftmax, second);
    } else if (isReduction) {
      using kernels::Reduction;
      const Reduction reduction = kind == &prim::kSum   ? Reduction::Sum
                                  : kind == &prim::kMax ? Reduction::Max
                                                        : Reduction::Min;
      kernels::reduce(reduction, x, outer, length, inner, second);
    } else {
      kernels::argBest(x, outer, length, number != 0, static_cast<int64_t*>(buffers[1]));
    }
  }};
}

}  // namespace

Kernel fastKernel(const Node& node) {
  if (node.is(fusion::kStrided) || node.is(fusion::kAssemble)) return copyKernel(node);
  if (node.is(fusion::kChain)) return chainKernel(node);
  if (node.is(fusion::kProduct)) return productKernel(node);
  if (node.is(fusion::kTaps)) return tapsKernel(node);
  if (node.is(fusion::kLayerNorm)) return layerNormKernel(node);
  if (node.is(prim::kGather) || node.is(prim::kScatter)) return indexingKernel(node);
  return axisKernel(node);
}

}  // namespace reflexarc
