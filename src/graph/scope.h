#pragma once

#include <map>

#include "graph/node.h"

// What surrounds the building of a node. Only the graph's own machinery and the transforms use this.
namespace reflexarc {

struct AnyRows;

enum class Stage : uint8_t {
  Recording,
  /// Running a composite's builder for its types alone.
  Inferring,
  Lowering,
};

/// A value that decided a shape, and what it was.
struct Guard {
  Value value;
  Tensor expected;
};

/// One lowering, for one call.
struct Lowering {
  /// By key: the call's inputs, and what has been computed from them for a demand.
  std::map<uint64_t, Tensor> known;
  Vector<Guard> guards;
};

/// The effects of a traced function so far.
struct TraceEffects {
  std::map<uint64_t, Value> lastWriteOfVariable;
  Values writes;
};

struct Scope {
  Stage stage = Stage::Recording;
  Values control;
  /// The bodies being built, outermost first.
  Vector<uint32_t> regions;
  /// The row number in each enclosing `vectorize`.
  Values rowNumbers;
  TraceEffects* trace = nullptr;
  bool forbidsVariables = false;
  Lowering* lowering = nullptr;
  /// Set while lowering for every batch size at once.
  AnyRows* anyRows = nullptr;
  std::shared_ptr<const std::string> label;
};

Scope& scope();
inline bool isLowering() { return scope().stage == Stage::Lowering; }
/// Throws `structure` for a value of a branch that is not being built.
void checkVisible(const Values& values);

/// Puts the scope back as it was.
class ScopeChange {
 public:
  ScopeChange();
  /// Starts from an empty scope.
  explicit ScopeChange(Stage stage);
  ScopeChange(const ScopeChange&) = delete;
  ScopeChange& operator=(const ScopeChange&) = delete;
  ~ScopeChange();

 private:
  Scope outer_;
};

}  // namespace reflexarc
