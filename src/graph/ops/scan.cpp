// A loop over the rows of some sequences. Unlike a general loop it is never unrolled: its gradient and its
// batching are scans too.
#include "graph/ops/bodies.h"
#include "graph/ops/rules.h"
#include "graph/walk.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)
using prim::Scanning;

/// The inputs of a scan, or whatever there is one of for each.
struct ScanParts {
  ScanParts(const Node& node, const Values& all) {
    const auto [carriedCount, sequenceCount] = node.as<Scanning>();
    carried = subValues(all, 0, carriedCount);
    sequences = subValues(all, carriedCount, carriedCount + sequenceCount);
    captures = subValues(all, carriedCount + sequenceCount);
  }

  Values carried;
  Values sequences;
  Values captures;
};

Values flipped(Values sequences) {
  for (Value& sequence : sequences) sequence = flip(sequence, 0);
  return sequences;
}

Values asLoop(const Node& node) {
  const ScanParts in(node, node.inputs);
  const Value proceed = scalar(1, Dtype::Bool);
  return loop(sizeOf(in.sequences[0], 0), proceed, in.carried, [&](const Values& now) {
    Values arguments = subValues(now, 2);
    for (const Value& sequence : in.sequences) arguments.push_back(take(sequence, now[0], 0));
    return joinValues({proceed}, inlineBody(node.attributes.bodies[0], joinValues(arguments, in.captures)));
  });
}

/// Scans forward again to keep what each trip started from, and then backward through one trip at a time.
Values scanGradient(const Backward& b) {
  const Body& body = b.node.attributes.bodies[0];
  const ScanParts in(b.node, b.node.inputs);
  const size_t carriedCount = in.carried.size();
  const size_t firstCapture = carriedCount + in.sequences.size();
  const Values starts = subValues(
      scan(in.carried, in.sequences,
           [&](const Values& now) {
             return joinValues(subValues(inlineBody(body, joinValues(now, in.captures)), 0, carriedCount),
                               subValues(now, 0, carriedCount));
           }),
      carriedCount);

  // The gradients of carried values and of captures pass from trip to trip, and those of rows are stacked.
  Dims differentiated;
  Values initial;
  for (size_t i = 0; i < b.wanted.size(); ++i) {
    if (i < carriedCount ? !isFloat(b.input(i).dtype()) : i < firstCapture || !b.wanted[i]) continue;
    differentiated.push_back(static_cast<int64_t>(i));
    initial.push_back(i < carriedCount && b.gradients[i] ? b.gradients[i] : zerosLike(b.input(i)));
  }
  for (size_t i = carriedCount; i < firstCapture; ++i) {
    if (b.wanted[i]) differentiated.push_back(static_cast<int64_t>(i));
  }
  Values sequences = joinValues(starts, in.sequences);
  for (size_t i = carriedCount; i < b.gradients.size(); ++i) {
    if (b.gradients[i]) sequences.push_back(b.gradients[i]);
  }

  const size_t passedCount = initial.size();
  const Values found = scan(initial, flipped(sequences), [&](const Values& now) {
    Values arguments = joinValues(subValues(now, passedCount, passedCount + firstCapture), in.captures);
    Values targets;
    Values seeds(b.gradients.size());
    for (const size_t i : differentiated) {
      if (i < carriedCount) seeds[i] = now[targets.size()];
      targets.push_back(arguments[i] = identity(arguments[i]));
    }
    for (size_t i = carriedCount, next = passedCount + firstCapture; i < seeds.size(); ++i) {
      if (b.gradients[i]) seeds[i] = now[next++];
    }
    Values gradients = b.backpropagate(inlineBody(body, arguments), seeds, targets, true);
    for (size_t at = 0; at < passedCount; ++at) {
      if (static_cast<size_t>(differentiated[at]) >= firstCapture) gradients[at] = now[at] + gradients[at];
    }
    return gradients;
  });
  Values gradients(b.wanted.size());
  for (size_t at = 0; at < found.size(); ++at)
    gradients[differentiated[at]] = at < passedCount ? found[at] : flip(found[at], 0);
  return gradients;
}

Values batchScan(const Batched& b) {
  const auto [carriedCount, sequenceCount] = b.node.as<Scanning>();
  Values inputs = b.inputs;
  Vector<bool> batched = b.isBatched;
  for (size_t i = 0; i < carriedCount + sequenceCount; ++i) {
    if (i < carriedCount) {
      inputs[i] = b.withBatch(i);
      batched[i] = true;
    } else if (batched[i]) {
      inputs[i] = transpose(inputs[i], 0, 1);
    }
  }
  const ScanParts in(b.node, inputs);
  Values results = scan(in.carried, in.sequences, [&](const Values& now) {
    return b.mapRows(joinValues(now, in.captures), batched,
                     [&](const Values& row) { return inlineBody(b.node.attributes.bodies[0], row); });
  });
  for (size_t i = carriedCount; i < results.size(); ++i) results[i] = transpose(results[i], 0, 1);
  return results;
}

}  // namespace

Types inferScan(const Node& node) {
  const auto [carriedCount, sequenceCount] = node.as<Scanning>();
  int64_t length = kUnknown;
  for (size_t i = carriedCount; i < carriedCount + sequenceCount; ++i) {
    const int64_t rows = node.inputs[i].dim(0);
    if (!compatible({length}, {rows}))
      fail(ErrorCode::Shape, "scan: the sequences have {} and {} rows", length, rows);
    length = std::max(length, rows);
  }
  Types types = typesOf(node.attributes.bodies[0].outputs);
  for (size_t i = 0; i < types.size(); ++i) {
    if (i < carriedCount) {
      checkCarried(node.inputs[i].type(), types[i]);
    } else {
      types[i].shape = insertDim(types[i].shape, 0, length);
    }
  }
  return types;
}

const Primitive prim::kScan{
    .name = "scan",
    .infer = inferScan,
    .gradient = scanGradient,
    .batch = batchScan,
    .decompose = asLoop,
    .flags = Primitive::kPinned,
};

Values ops::scan(const Values& initial, const Values& sequences, const Builder& step) {
  Values parameters;
  for (const Value& carried : initial) parameters.push_back(placeholder(carried.type()));
  for (const Value& sequence : sequences)
    parameters.push_back(placeholder({sequence.dtype(), subDims(sequence.shape(), 1)}));
  Body body = buildBody([&] { return step(parameters); });
  if (body.outputs.empty()) return {};
  body.parameters = parameters;
  const Values captures = capturesOf({body}).values;
  body.parameters = joinValues(parameters, captures);
  return applyAll(prim::kScan, joinValues(joinValues(initial, sequences), captures),
                  {.settings = Scanning{initial.size(), sequences.size()}, .bodies = {body}});
}

}  // namespace reflexarc
