#pragma once

#include "models/torch/trace/draft.h"
#include "models/torch/trace/value.h"

namespace reflexarc::torch {

/// Thrown by `Tracer::decide` for a condition that is open. `Tracer::deciding` catches it.
struct Undecided : Error {
  explicit Undecided(Term open)
      : Error(ErrorCode::Unsupported, "a choice that depends on the input"), condition(open) {}

  Term condition;
};

/// Thrown where a value is used that is Unknown. Its message is that value's reason.
struct UsedUnknown : Error {
  explicit UsedUnknown(const Value& value) : Error(ErrorCode::Unsupported, std::string(value.text)) {}
};

/// Follows a program through a draft. It owns the program's values, and turns writes to them into data flow.
class Tracer {
 public:
  using Action = FunctionRef<Value()>;
  /// Takes the trip's number, and gives whether to go on.
  using Trip = FunctionRef<Value(const Value& trip)>;

  Tracer();
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer();

  // Making values (tracer.cpp).

  Value text(std::string_view characters, Kind kind = Kind::Text);
  Value unknown(std::string_view reason) { return text(reason, Kind::Unknown); }
  /// An item that is Data becomes a tensor.
  Value tuple(ListOf<Value> items);
  Value list(ListOf<Value> items);
  /// A list of the elements of a vector.
  Value numbers(Kind element, Term vector);
  Value tensor(Term elements);
  /// A tensor, list or dict with this content.
  Value held(Kind kind, const Value& content);
  Value maybe(Term isAbsent, const Value& present, const Value& absent);
  Instance& newInstance(std::string className);
  Cell& newCell(size_t birth);
  size_t now() const { return clock_; }

  // Reading and writing (tracer.cpp).

  const Value& get(Cell& cell);
  void set(Cell& cell, const Value& content);

  /// The elements of a tensor, or a number as a scalar.
  Term termOf(const Value& value);
  /// The content of a list, or a tuple itself.
  const Value& contentOf(const Value& value);
  /// Of a list whose length is known, or a tuple.
  Items itemsOf(const Value& value);
  /// A list of numbers, or one number, as a vector.
  Term vectorOf(const Value& value, Kind element = Kind::Integer);
  /// The content of a list as a Vector or a Sequence. An empty one becomes that of `like`.
  Value packed(const Value& content, const Value& like);

  /// Names what a submodule gives by its path, if that is one tensor.
  void nameResult(std::string_view path, const Value& result);

  // Tensors that share memory (memory.cpp).

  /// No term if the elements cannot be told.
  Term tryRead(Cell& tensor);
  void write(Cell& tensor, Term elements);
  Value view(const Value& base, View::Read read, View::Write write, bool isContiguous);
  bool isContiguous(const Value& tensor) const;
  /// Notes that `tensor` may or may not share memory with `other`. If one is then written, the other is lost.
  void mayAlias(const Value& tensor, Cell& other);

  // Control flow (control.cpp).

  /// Python's `bool(value)`, known if the branches around it tell.
  Value truthOf(const Value& value);
  /// Gives the value of a condition, or throws Undecided.
  bool decide(const Value& condition);
  /// A Maybe becomes what it is; throws Undecided.
  const Value& resolved(const Value& value);
  /// Runs `action`, once for each outcome of the conditions that it cannot decide.
  Value deciding(const Action& action);
  Value branch(const Value& condition, const Action& whenTrue, const Action& whenFalse);
  /// Runs `trip` while it and `proceed` are true, at most `trips` times unless that is None.
  void loop(const Value& trips, Value proceed, const Trip& trip);
  /// Runs `action` until `accept` takes a run, given the older cells that it wrote and their frozen contents.
  /// `accept` sees the cells as they were before, and the other runs leave no trace.
  Value rehearse(const Action& action, FunctionRef<bool(const Vector<Cell*>&, const Values&)> accept);
  /// Fails a call in which the condition is false.
  void require(const Value& condition, const Raised& otherwise);
  void require(Term condition, std::string_view message);
  /// The same for what has no translation.
  void supportOnly(Term condition, std::string_view what);
  [[noreturn]] void raise(std::string_view message);

  /// Remembers something that has no translation, and gives what stands for its result.
  Value noteUnsupported(std::string_view what);
  /// Throws `unsupported` with all of those.
  void checkSupported() const;
  models::Model finish();

  /// Bounds the recursion of whatever walks a program or its values.
  class Descent {
   public:
    explicit Descent(Tracer& tracer);
    Descent(const Descent&) = delete;
    Descent& operator=(const Descent&) = delete;
    ~Descent() { --tracer_.depth_; }

   private:
    Tracer& tracer_;
  };

  Draft draft;

 private:
  struct Write {
    Cell* cell;
    Value before;
    bool wasWritten;
  };
  struct Side;

  void runSide(Side& side, size_t start, const Action& action);
  void replay(const Side& side);
  void undo(size_t writeCount, size_t start);
  Values freezeSide(const Side& side, const Vector<Cell*>& cells, size_t start);
  Value joinSides(Term condition, Side (&sides)[2], size_t start);
  void roll(const Value& trips, const Value& proceed, const Trip& trip);
  void addUnsupported(const Vector<std::string>& notes);

  Vector<Write> journal_;
  /// Conditions that hold in the present branch, or fail there.
  Vector<std::pair<Term, bool>> facts_;
  Vector<std::string> unsupported_;
  size_t clock_ = 0;
  size_t depth_ = 0;
  /// Holds the last `Require` node, each of which reads the one before it.
  Cell* checks_;
};

}  // namespace reflexarc::torch
