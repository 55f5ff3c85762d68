#include "kernels/tiles.h"

// The layer of one agent, or one step of a sequence, is over in a few hundred cycles. So this tile takes all
// that it needs as arguments, and knows nothing of patches or blocks.
namespace reflexarc::kernels {

void multiplyRow(const float* left, const float* packed, int depth, int columns, const float* addend,
                 bool relu, float* output) {
  using namespace simd;
  constexpr int kPanels = kWideTileColumns / kPanelWidth;
  constexpr int kVectors = kPanels * kPanelVectors;
  // As in multiplyTiles, a tile takes a panel from each quarter.
  const int gap = static_cast<int>(static_cast<unsigned>(columns) / kPanels);
  for (int column = 0; column != gap; column += kPanelWidth) {
    const float* panels[kPanels];
    for (int panel = 0; panel < kPanels; ++panel) {
      panels[panel] = packed;
      advance(panels[panel], (column + panel * gap) * depth);
    }
    const float* rows[] = {left};
    Floats tile[1][kVectors] = {};
    accumulateTile<1, kPanels>(tile, rows, panels, depth);
    auto& sums = tile[0];
    if (addend)
      eachVectorOf<kVectors>(addend, column, gap, [&](const float* at, int v) { sums[v] += load(at); });
    if (relu) {
      for (Floats& sum : sums) sum = atLeast(sum, Floats{});
    }
    eachVectorOf<kVectors>(output, column, gap, [&](float* at, int v) { store(at, sums[v]); });
  }
}

}  // namespace reflexarc::kernels
