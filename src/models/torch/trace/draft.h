#pragma once

#include <map>

#include "core/scoped_value.h"
#include "models/torch/trace/term.h"

namespace reflexarc::torch {

/// An input of the model, or a part of its state.
struct Port {
  models::Path path;
  models::ValueType type;
  Term term;
  bool isState = false;
  /// What state starts from, or what an input is if a call leaves it out.
  Tensor initial;
  /// Whether the state takes its shape from its first next value.
  bool isSizedByNext = false;
  Term next;
};

/// What a term refers to.
struct Slot {
  Block* block = nullptr;
  /// False for what follows from shapes and literals alone, and so is known when the model is lowered.
  bool dependsOnData = false;
  /// Of a literal, or of the variable named `key`.
  Tensor stored;
  std::string key;
  /// The further names of tied weights.
  models::Names otherKeys;
  bool isTrainable = false;
  /// Whether it takes the dtype of the term that it is combined with.
  bool isNumber = false;
  /// The input that this is, or a rearranged part of.
  Port* source = nullptr;
  Term negationOf;
  /// For a number: a condition that holds unless it is zero.
  Term truth;
  /// For the number of a dtype: a tensor of that dtype.
  Term dtypeOf;
  models::Ref written;
};

struct DraftNode {
  using Writer = std::function<models::Refs(models::ModelBuilder&, const models::Refs& inputs)>;

  const char* type = "";
  const std::string* label = nullptr;
  Terms inputs;
  Terms outputs;
  Vector<Setting> settings;
  /// The branches of an `If`, or the body of a `Loop` and null.
  Block* blocks[2] = {};
  /// Takes the place of `type`.
  Writer writer;
};

struct Block {
  Block* outer = nullptr;
  Terms parameters;
  Vector<DraftNode*> nodes;
  Terms results;
};

/// A model that is still being translated. Unlike a builder's subgraphs, its blocks can be reopened, joined
/// with the one around them, or dropped: what a branch must give is known only after both have been read.
class Draft {
 public:
  Draft();
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  /// The newest that is alive, to which terms add their nodes.
  static Draft& current();

  Port& addPort(models::Path path, models::ValueType type);
  void addOutput(models::Path path, Term term, models::ValueType type = {});
  /// Lets the options `inputs` and `outputs` name a term. Of those outside branches and loops, the first
  /// counts.
  void addCutPoint(std::string_view name, Term term);
  /// Makes every output wait for `checks`, which keeps the `Require` nodes behind it.
  void outputsAfter(Term checks);

  Term constant(const Tensor& value);
  Term variable(const std::string& key, const Tensor& value, bool isTrainable);
  Term integer(int64_t value);

  const Terms& op(const char* type, ListOf<Term> inputs, Settings settings = {}, size_t outputCount = 1);
  /// For the layers that all importers share, which write to a builder.
  const Terms& defer(ListOf<Term> inputs, size_t outputCount, DraftNode::Writer writer);

  /// A block inside the present one.
  Block& newBlock();
  /// A term of `block` that has no node yet: a parameter, or an output of an `If` or a `Loop`.
  Term newTerm(Block& block, bool dependsOnData);
  void addIf(Term condition, Block& whenTrue, Block& whenFalse, ListOf<Term> outputs);
  void addLoop(ListOf<Term> inputs, Block& body, ListOf<Term> outputs);
  /// Moves the nodes of an inner block to the end of the present one.
  void join(Block& inner);
  Block& block() const { return *block_; }
  /// Whether the present block may read it.
  bool sees(Term term) const;

  /// Makes a block the present one for its own life.
  class Visit {
   public:
    Visit(Draft& draft, Block& block) : draft_(draft), outer_(draft.block_) { draft.block_ = &block; }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit() { draft_.block_ = outer_; }

   private:
    Draft& draft_;
    Block* outer_;
  };

  /// Counts work and memory, and throws `limit` when a file asks for too much.
  void spend(size_t steps);
  models::Model finish();

  Arena arena;
  /// Names the nodes that follow. It must last as long as the draft.
  const std::string* label = nullptr;

 private:
  DraftNode& addNode(const char* type, ListOf<Term> inputs, size_t outputCount);
  models::Ref write(models::ModelBuilder& builder, Term term);
  models::Refs write(models::ModelBuilder& builder, const Terms& terms);
  models::Attribute write(models::ModelBuilder& builder, const Setting& setting);
  models::Refs writeBlock(models::ModelBuilder& builder, const Block& block);
  models::Refs writeNode(models::ModelBuilder& builder, const DraftNode& node);

  ScopedValue<Draft*> isCurrent_;
  Block main_;
  Vector<Port*> ports_;
  Vector<Port*> outputs_;
  Vector<Port*> cutPoints_;
  std::map<int64_t, Term> integers_;
  Block* block_ = &main_;
  size_t spent_ = 0;
};

}  // namespace reflexarc::torch
