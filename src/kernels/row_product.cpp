#include "kernels/tiles.h"

// The layer of one agent, or one step of a sequence, is over in a few hundred cycles. So this tile takes all
// that it needs as arguments, and knows nothing of patches or blocks.
namespace reflexarc::kernels {
namespace {

using namespace simd;

constexpr int kPanels = kWideTileColumns / kPanelWidth;
constexpr int kVectors = kPanels * kPanelVectors;
/// Loads set the pace, so the row comes four floats at a time. Without fusing, registers are too few for
/// that.
constexpr int kUnroll = kFusesMultiplyAdd ? kLanes : 2;

/// Adds the steps from this one up to kUnroll, and tells whether they have reached `count`.
template <int Step>
REFLEXARC_INLINE bool addSteps(Floats (&sums)[kVectors], Floats ahead, const float* left,
                               const float* const (&panels)[kPanels], int count) {
  const Floats x = splat(kFusesMultiplyAdd ? ahead[Step] : left[Step]);
  const auto addPanel = [&](int panel) {
    Floats* sum = sums + panel * kPanelVectors;
    for (int v = 0; v < kPanelVectors; ++v)
      sum[v] = multiplyAdd(x, load(panels[panel] + Step * kPanelWidth + v * kLanes), sum[v]);
  };
  addPanel(0);
  addPanel(1);
  if (!kFusesMultiplyAdd && splitsStep(sums, count)) return true;
  addPanel(2);
  addPanel(3);
  if (kFusesMultiplyAdd) settle(sums, kVectors);
  if constexpr (Step + 1 < kUnroll) {
    return count == Step + 1 || addSteps<Step + 1>(sums, ahead, left, panels, count);
  }
  return count == kUnroll;
}

REFLEXARC_INLINE void accumulate(Floats (&sums)[kVectors], const float* left, const float* (&panels)[kPanels],
                                 int count) {
  for (; !addSteps<0>(sums, load(left), left, panels, count); count -= kUnroll) {
    advance(left, kUnroll);
    for (auto& panel : panels) advance(panel, kUnroll * kPanelWidth);
  }
}

}  // namespace

void multiplyRow(const float* left, const float* packed, int depth, int columns, const float* addend,
                 bool relu, float* output) {
  // As in multiplyTiles, a tile takes a panel from each quarter.
  const int gap = static_cast<int>(static_cast<unsigned>(columns) / kPanels);
  for (int column = 0; column != gap; column += kPanelWidth) {
    const float* panels[kPanels];
    for (int panel = 0; panel < kPanels; ++panel) {
      panels[panel] = packed;
      advance(panels[panel], (column + panel * gap) * depth);
    }
    Floats sums[kVectors] = {};
    accumulate(sums, left, panels, depth);
    if (addend)
      eachVectorOf<kVectors>(addend, column, gap, [&](const float* at, int v) { sums[v] += load(at); });
    if (relu) {
      for (Floats& sum : sums) sum = atLeast(sum, Floats{});
    }
    eachVectorOf<kVectors>(output, column, gap, [&](float* at, int v) { store(at, sums[v]); });
  }
}

}  // namespace reflexarc::kernels
