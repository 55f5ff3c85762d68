#pragma once

#include <deque>
#include <map>

#include "io/read_budget.h"

namespace reflexarc {

/// One object of a pickle. Nothing is ever looked up or called: a call only leaves a record of itself.
struct Pickled {
  enum class Kind : uint8_t {
    None,
    Bool,
    Integer,
    Real,
    Text,
    Binary,
    Global,
    Sequence,
    Dict,
    Call,
    Persistent
  };

  Kind kind = Kind::None;
  /// Whether `items` are keys and values in turn.
  bool hasPairs = false;
  /// For a walk to mark.
  mutable uint8_t mark = 0;
  /// Exact up to 2^53, which every size is.
  double number = 0;
  /// Of Text and Binary; `module.name` of a Global.
  std::string text;
  /// What a container holds, or what was put into the result of a call.
  Vector<const Pickled*> items;
  const Pickled* callee = nullptr;
  /// Of a Call, or the id of a Persistent.
  const Pickled* arguments = nullptr;
  const Pickled* builtState = nullptr;

  // Each gives None for what is not there, so that lookups chain.
  const Pickled& operator[](size_t index) const;
  /// The value under a text key.
  const Pickled& field(std::string_view key) const;
  const Pickled& argument(size_t index) const;
  const Pickled& state() const;
  /// A field of the object's state.
  const Pickled& attribute(std::string_view name) const;

  bool isNone() const { return kind == Kind::None; }
  /// `module.name` of a Global, or of the one that was called; else empty.
  std::string_view name() const;
  /// Throws `format` for anything but a whole number.
  int64_t integer() const;
  Dims integers() const;
};

/// A push parser for one pickle of protocol 2 to 5. It owns the objects.
class Pickle : public Reader {
 public:
  explicit Pickle(ReadBudget& budget) : budget_(budget) {}
  /// Throws `truncated` unless `bytes` hold a whole pickle.
  Pickle(ReadBudget& budget, Bytes bytes);

  /// Takes bytes off `chunk` up to the pickle's end, and says whether that has come.
  bool take(Bytes& chunk);
  /// Ignores what follows the end.
  void feed(Bytes chunk) override { take(chunk); }
  void finish() override;

  const Pickled& root() const { return *root_; }
  const std::deque<Pickled>& objects() const { return objects_; }

 private:
  bool takeOperand(Bytes& chunk);
  bool runValue();
  void run();
  Pickled& push(Pickled::Kind kind);
  Pickled& top();
  Pickled& pop();
  size_t popMark();
  /// Moves the top `count` objects into the container under them, or into a new one.
  void fill(size_t count, bool asPairs);
  void collect(Pickled::Kind kind, size_t count);
  void call(const Pickled& callee, const Pickled& arguments);

  ReadBudget& budget_;
  std::deque<Pickled> objects_;
  Vector<Pickled*> stack_;
  Dims marks_;
  std::map<uint64_t, Pickled*> memo_;
  size_t copiedPairs_ = 0;
  const Pickled* root_ = nullptr;

  /// The instruction that is arriving.
  int opcode_ = -1;
  std::string length_;
  std::string operand_;
};

}  // namespace reflexarc
