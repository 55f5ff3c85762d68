#pragma once

#include <map>
#include <memory>

#include "core/random.h"
#include "graph/node.h"

namespace reflexarc {

/// The identity of a session, its random state, and what its plans share. It outlives what is made with it.
class Context {
 public:
  explicit Context(uint64_t seed = 0);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  /// The next seed of the session's sequence, for an initializer.
  uint64_t drawSeed() { return seeds_.bits(); }
  /// Rises by one in each call that draws random numbers.
  const std::shared_ptr<Variable>& randomCounter() const { return randomCounter_; }

  /// Rises when a variable moves, or changes under something derived from it: plans then look again.
  uint64_t epoch() const { return epoch_; }
  void advanceEpoch() { ++epoch_; }

  /// The runtime's cache of static values, by the hash of what computes them.
  std::map<uint64_t, std::weak_ptr<void>> derived;
  /// A default update usually reads its own variable; the context breaks those cycles when it ends.
  Vector<std::weak_ptr<Variable>> withDefaultUpdate;

 private:
  Random seeds_;
  uint64_t epoch_ = 1;
  std::shared_ptr<Variable> randomCounter_;
};

}  // namespace reflexarc
