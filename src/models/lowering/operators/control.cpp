#include "graph/control.h"

#include "models/lowering/operators/scan.h"

namespace reflexarc::models {
namespace {

/// Unrolling lets counters fold and steps fuse, but a plan takes time to build for each node.
constexpr int64_t kModestNodes = 2048;
/// Each trip whose condition is demanded computes all the trips before it once more.
constexpr int64_t kMaxDemandedTrips = 512;

Value asCondition(const Value& value) { return ops::cast(asScalar(value), Dtype::Bool); }

Values expectTensors(Values values) {
  for (const Value& value : values) {
    if (isSequence(value)) fail(ErrorCode::Shape, "expected a tensor, got a sequence");
  }
  return values;
}

Value lowerIf(Call& call) {
  const auto branch = [&](bool taken) {
    return call.lowering().run(call.node().subgraphs[taken ? 0 : 1], {});
  };
  const Value condition = asCondition(call[0]);
  if (!tryConstant(condition)) {
    const auto undemanding = [&](bool taken) -> Values {
      // A plan checks what was demanded on every call, which would run a branch that is not taken.
      const size_t demands = demandCount();
      const Values outputs = branch(taken);
      if (demandCount() != demands) fail(ErrorCode::Shape, "a value decides a shape");
      return expectTensors(outputs);
    };
    const Values either = call.lowering().tryTo([&] {
      return ops::cond(
          condition, [&] { return undemanding(true); }, [&] { return undemanding(false); });
    });
    if (!either.empty()) return call.outputs(either);
  }
  // The branches differ in shape, or one cannot take these shapes at all: each gets a plan of its own.
  return call.outputs(branch(demand(condition).integer(0) != 0));
}

class Loop {
 public:
  explicit Loop(const Call& call)
      : call_(call),
        maxTrips_(call.has(0) ? ops::cast(call.scalar(0), Dtype::Int64)
                              : asScalar(ops::integers({INT64_MAX}))),
        proceed_(call.has(1) ? asCondition(call[1]) : ops::scalar(1, Dtype::Bool)),
        initial_(subValues(call.inputs(), 2)),
        scanCount_(call.node().outputs.size() - initial_.size()) {}

  Values lower() const {
    Values outputs = unroll(false);
    if (outputs.empty()) outputs = call_.lowering().tryTo([&] { return roll(); });
    // What remains has shapes that change from trip to trip.
    return outputs.empty() ? unroll(true) : outputs;
  }

 private:
  /// (proceed, carried..., scanned...) from (trip, proceed, carried...).
  Values runBody(const Values& arguments) const {
    Values outputs = call_.lowering().runTrip(call_.node().subgraphs[0], arguments, arguments[0]);
    outputs[0] = asCondition(outputs[0]);
    expectTensors(subValues(outputs, 1 + initial_.size()));
    return outputs;
  }

  Values roll() const {
    return ops::loop(maxTrips_, proceed_, expectTensors(initial_),
                     [&](const Values& arguments) -> Values { return expectTensors(runBody(arguments)); });
  }

  /// Unless `insist`, gives up, with no values, where the trips are not constant or too many.
  Values unroll(bool insist) const {
    if (!insist && !tryConstant(maxTrips_)) return {};
    const int64_t maxTrips = demand(maxTrips_).integer(0);
    const int64_t spentBefore = call_.lowering().spent();
    int64_t demandedTrips = 0;
    Values state = joinValues({proceed_}, initial_);
    Values scanned;
    for (int64_t trip = 0; trip < maxTrips; ++trip) {
      const bool isConstant = tryConstant(state[0]).has_value();
      if (!insist && !isConstant) return {};
      if (!isConstant && ++demandedTrips > kMaxDemandedTrips) {
        fail(ErrorCode::Limit, "a loop whose shapes change may take at most {} trips", kMaxDemandedTrips);
      }
      if (demand(state[0]).integer(0) == 0) break;
      if (!insist && call_.lowering().spent() - spentBefore > kModestNodes) return {};
      state[0] = ops::scalar(1, Dtype::Bool);
      const Values next = runBody(joinValues({ops::scalar(static_cast<double>(trip), Dtype::Int64)}, state));
      scanned = joinValues(std::move(scanned), subValues(next, state.size()));
      state = subValues(next, 0, state.size());
    }
    return joinValues(subValues(state, 1), scanned.empty() ? emptyScans() : stackTrips(scanned, scanCount_));
  }

  Values emptyScans() const {
    if (scanCount_ == 0) return {};
    const Values first = call_.lowering().tryTo([&] {
      return runBody(joinValues({ops::scalar(0, Dtype::Int64), ops::scalar(1, Dtype::Bool)}, initial_));
    });
    return stackNoTrips(first.empty() ? Values(scanCount_, ops::scalar(0))
                                      : subValues(first, 1 + initial_.size()));
  }

  const Call& call_;
  Value maxTrips_;
  Value proceed_;
  Values initial_;
  size_t scanCount_;
};

/// Entry `at` of a list whose entries default to zero.
int64_t entryOf(const Call& call, const char* name, size_t at) {
  const Dims list = call.integers(name);
  if (!list.empty() && at >= list.size()) fail(ErrorCode::Format, "attribute {} is too short", name);
  return list.empty() ? 0 : list[at];
}

Value lowerScan(Call& call) {
  constexpr int64_t kUnbatchedOpset = 9;
  if (call.opset() < kUnbatchedOpset) fail(ErrorCode::Unsupported, "its form of opset 8 is not supported");
  const auto count = static_cast<size_t>(call.integer("num_scan_inputs"));
  const size_t carried = call.inputs().size() - count;
  if (count > call.inputs().size() || carried > call.node().outputs.size()) {
    fail(ErrorCode::Format, "num_scan_inputs does not fit its inputs and outputs");
  }
  Values sequences;
  for (size_t at = 0; at < count; ++at) {
    const Value rows = ops::moveAxis(call[carried + at], entryOf(call, "scan_input_axes", at), 0);
    sequences.push_back(entryOf(call, "scan_input_directions", at) != 0 ? ops::flip(rows, 0) : rows);
  }
  sequences.push_back(ops::arange(sequences[0].dim(0)));
  const auto step = [&](const Values& state, const Values& rows) -> Values {
    return expectTensors(
        call.lowering().runTrip(call.node().subgraphs[0], joinValues(state, rows), rows.back()));
  };
  Values outputs = scan(call.lowering(), subValues(call.inputs(), 0, carried), sequences, false, step);
  for (size_t at = 0; carried + at < outputs.size(); ++at) {
    Value& rows = outputs[carried + at];
    if (entryOf(call, "scan_output_directions", at) != 0) rows = ops::flip(rows, 0);
    rows = ops::moveAxis(rows, 0, entryOf(call, "scan_output_axes", at));
  }
  return call.outputs(outputs);
}

constexpr uint8_t kAny = Operator::kAny;

constexpr Operator kOperators[] = {
    {"If", lowerIf, 1, 1, "then_branch:g! else_branch:g!", kAny},
    {"Loop", [](Call& call) { return call.outputs(Loop(call).lower()); }, 0, kAny, "body:g!", kAny,
     Operator::kTakesSequences},
    {"Scan", lowerScan, 1, kAny,
     "body:g! num_scan_inputs:p! scan_input_axes:I scan_input_directions:I scan_output_axes:I "
     "scan_output_directions:I",
     kAny},
};

}  // namespace

Operators controlOperators() { return kOperators; }

}  // namespace reflexarc::models
