#include "io/pickle.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "io/bytes.h"
#include "io/json.h"

namespace reflexarc {
namespace {

using Kind = Pickled::Kind;

constexpr size_t kMaxObjects = 4'000'000;
constexpr size_t kMaxName = 512;
constexpr int64_t kEffortPerInstruction = 64;

// The names are those of Python's pickletools.
enum Opcode : uint8_t {
  kMark = '(',
  kStop = '.',
  kPop = '0',
  kPopMark = '1',
  kDup = '2',
  kInt = 'I',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kLong = 'L',
  kBinInt2 = 'M',
  kNone = 'N',
  kBinPersId = 'Q',
  kReduce = 'R',
  kBinString = 'T',
  kShortBinString = 'U',
  kBinUnicode = 'X',
  kAppend = 'a',
  kBuild = 'b',
  kGlobal = 'c',
  kDict = 'd',
  kEmptyDict = '}',
  kAppends = 'e',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kList = 'l',
  kEmptyList = ']',
  kObj = 'o',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kEmptyTuple = ')',
  kSetItems = 'u',
  kBinFloat = 'G',
  kBinBytes = 'B',
  kShortBinBytes = 'C',
  kProto = 0x80,
  kNewObj,
  kTuple1 = 0x85,
  kTuple2,
  kTuple3,
  kNewTrue,
  kNewFalse,
  kLong1,
  kLong4,
  kShortBinUnicode,
  kBinUnicode8,
  kBinBytes8,
  kEmptySet,
  kAddItems,
  kFrozenSet,
  kNewObjEx,
  kStackGlobal,
  kMemoize,
  kFrame,
  kByteArray8,
  kReadOnlyBuffer = 0x98,
};

struct OperandForm {
  uint8_t fixedBytes = 0;
  uint8_t lengthBytes = 0;
  uint8_t lines = 0;
};

OperandForm operandForm(int opcode) {
  switch (opcode) {
    case kProto:
    case kBinInt1:
    case kBinGet:
    case kBinPut:
      return {1};
    case kBinInt2:
      return {2};
    case kBinInt:
    case kLongBinGet:
    case kLongBinPut:
      return {4};
    case kBinFloat:
    case kFrame:
      return {8};
    case kShortBinString:
    case kShortBinBytes:
    case kShortBinUnicode:
    case kLong1:
      return {0, 1};
    case kBinString:
    case kBinBytes:
    case kBinUnicode:
    case kLong4:
      return {0, 4};
    case kBinUnicode8:
    case kBinBytes8:
    case kByteArray8:
      return {0, 8};
    case kInt:
    case kLong:
      return {0, 0, 1};
    case kGlobal:
      return {0, 0, 2};
    default:
      return {};
  }
}

[[noreturn]] void failDamaged(const char* cause) {
  fail(ErrorCode::Format, "the pickle is damaged: {}", cause);
}

[[noreturn]] void failTooLarge() { fail(ErrorCode::Limit, "the pickle has over {} objects", kMaxObjects); }

const Pickled& orNone(const Pickled* object) {
  static const Pickled none;
  return object != nullptr ? *object : none;
}

/// Two's complement of any width.
double signedNumber(std::string_view bytes) {
  double value = 0;
  for (size_t at = bytes.size(); at-- > 0;) {
    value = value * 256 +
            (at + 1 == bytes.size() ? static_cast<int8_t>(bytes[at]) : static_cast<uint8_t>(bytes[at]));
  }
  return value;
}

}  // namespace

const Pickled& Pickled::operator[](size_t index) const {
  return orNone(index < items.size() ? items[index] : nullptr);
}
const Pickled& Pickled::argument(size_t index) const { return orNone(arguments)[index]; }
const Pickled& Pickled::state() const { return orNone(builtState); }
const Pickled& Pickled::attribute(std::string_view name) const { return state().field(name); }

const Pickled& Pickled::field(std::string_view key) const {
  for (size_t at = 0; hasPairs && at + 1 < items.size(); at += 2) {
    if (items[at]->text == key) return *items[at + 1];
  }
  return orNone(nullptr);
}

std::string_view Pickled::name() const {
  const Pickled& global = kind == Kind::Call ? *callee : *this;
  return global.kind == Kind::Global ? global.text : std::string_view();
}

int64_t Pickled::integer() const {
  if (kind != Kind::Integer || std::abs(number) > 0x1p53) failDamaged("a size is not a whole number");
  return static_cast<int64_t>(number);
}

Dims Pickled::integers() const {
  // torch.Size is a call on a tuple.
  const Pickled& list = kind == Kind::Call ? argument(0) : *this;
  if (list.kind != Kind::Sequence) failDamaged("a shape is not a tuple");
  Dims values;
  for (const Pickled* item : list.items) values.push_back(item->integer());
  checkRank(values);
  return values;
}

Pickle::Pickle(ReadBudget& budget, Bytes bytes) : budget_(budget) {
  take(bytes);
  Pickle::finish();
}

void Pickle::finish() {
  if (root_ == nullptr) failCutShort("a pickle");
}

bool Pickle::take(Bytes& chunk) {
  while (root_ == nullptr) {
    if (opcode_ < 0) {
      if (chunk.empty()) return false;
      opcode_ = takeUpTo(chunk, 1)[0];
    }
    if (!takeOperand(chunk)) return false;
    if (!runValue()) run();
    budget_.effort += kEffortPerInstruction;
    if (std::max({objects_.size(), stack_.size(), marks_.size(), memo_.size()}) > kMaxObjects) failTooLarge();
    opcode_ = -1;
    length_.clear();
    operand_.clear();
  }
  return true;
}

bool Pickle::takeOperand(Bytes& chunk) {
  const OperandForm form = operandForm(opcode_);
  // Here `length_` counts the lines.
  while (length_.size() < form.lines) {
    if (!gather(operand_, chunk, operand_.size() + 1)) return false;
    if (operand_.back() == '\n') length_ += '\n';
    if (operand_.size() > kMaxName) failDamaged("a name does not end");
  }
  if (form.lengthBytes == 0) return gather(operand_, chunk, form.fixedBytes);
  if (!gather(length_, chunk, form.lengthBytes)) return false;
  const uint64_t length = littleEndian(asBytes(length_));
  if (operand_.empty()) {
    budget_.expectBytes(length, "a pickled value");
    operand_.reserve(static_cast<size_t>(std::min<uint64_t>(length, kMaxTensorBytes)));
  }
  return gather(operand_, chunk, length);
}

Pickled& Pickle::push(Kind kind) {
  Pickled& object = objects_.emplace_back();
  object.kind = kind;
  stack_.push_back(&object);
  return object;
}

Pickled& Pickle::top() {
  if (std::ssize(stack_) <= (marks_.empty() ? 0 : marks_.back())) failDamaged("its stack is empty");
  return *stack_.back();
}

Pickled& Pickle::pop() {
  Pickled& object = top();
  stack_.pop_back();
  return object;
}

size_t Pickle::popMark() {
  if (marks_.empty()) failDamaged("a mark is missing");
  const size_t count = stack_.size() - static_cast<size_t>(marks_.back());
  marks_.pop_back();
  return count;
}

void Pickle::fill(size_t count, bool asPairs) {
  collect(Kind::Sequence, count);
  const Pickled& added = pop();
  Pickled& container = top();
  container.hasPairs = asPairs;
  for (const Pickled* item : added.items) container.items.push_back(item);
  objects_.pop_back();
}

void Pickle::collect(Kind kind, size_t count) {
  Vector<const Pickled*> items(count);
  while (count-- > 0) items[count] = &pop();
  Pickled& container = push(kind);
  container.items = std::move(items);
  container.hasPairs = kind == Kind::Dict;
}

void Pickle::call(const Pickled& callee, const Pickled& arguments) {
  Pickled& result = push(Kind::Call);
  result.callee = &callee;
  result.arguments = &arguments;
  // Python 2 passes the pairs of an OrderedDict as an argument.
  if (callee.text != "collections.OrderedDict") return;
  copiedPairs_ += arguments[0].items.size();
  if (copiedPairs_ > kMaxObjects) failTooLarge();
  result.hasPairs = true;
  for (const Pickled* pair : arguments[0].items) {
    result.items.push_back(&(*pair)[0]);
    result.items.push_back(&(*pair)[1]);
  }
}

/// Runs an instruction that makes a value from its operand alone; false for any other.
bool Pickle::runValue() {
  std::string_view text = operand_;
  switch (opcode_) {
    case kNone:
      push(Kind::None);
      break;
    case kNewTrue:
    case kNewFalse:
      push(Kind::Bool).number = opcode_ == kNewTrue;
      break;
    case kBinInt1:
    case kBinInt2:
      push(Kind::Integer).number = static_cast<double>(littleEndian(asBytes(text)));
      break;
    case kBinInt:
    case kLong1:
    case kLong4:
      push(Kind::Integer).number = signedNumber(text);
      break;
    case kInt:
    case kLong: {
      const double sign = takePrefix(text, "-") ? -1 : 1;
      push(Kind::Integer).number = sign * static_cast<double>(takeDigits(text));
      break;
    }
    case kBinFloat:
      std::reverse(operand_.begin(), operand_.end());
      push(Kind::Real).number = loadAs<double>(asBytes(text).data());
      break;
    case kBinUnicode:
    case kShortBinUnicode:
    case kBinUnicode8:
    case kBinString:
    case kShortBinString:
      push(Kind::Text).text = std::move(operand_);
      break;
    case kBinBytes:
    case kShortBinBytes:
    case kBinBytes8:
    case kByteArray8:
      push(Kind::Binary).text = std::move(operand_);
      break;
    case kGlobal:
      push(Kind::Global).text = joinPath(textBefore(text, "\n"), textBefore(textAfter(text, "\n"), "\n"));
      break;
    default:
      return false;
  }
  return true;
}

void Pickle::run() {
  switch (opcode_) {
    case kProto:
    case kFrame:
    case kReadOnlyBuffer:
      return;
    case kStop:
      root_ = &pop();
      return;
    case kMark:
      return marks_.push_back(std::ssize(stack_));
    case kPop:
      pop();
      return;
    case kPopMark:
      return stack_.resize(stack_.size() - popMark());
    case kDup:
      return stack_.push_back(&top());
    case kEmptyTuple:
    case kEmptyList:
    case kEmptySet:
      return collect(Kind::Sequence, 0);
    case kEmptyDict:
      return collect(Kind::Dict, 0);
    case kTuple1:
    case kTuple2:
    case kTuple3:
      return collect(Kind::Sequence, opcode_ - kTuple1 + 1);
    case kTuple:
    case kList:
    case kFrozenSet:
      return collect(Kind::Sequence, popMark());
    case kDict:
      return collect(Kind::Dict, popMark());
    case kAppend:
      return fill(1, false);
    case kAppends:
    case kAddItems:
      return fill(popMark(), false);
    case kSetItem:
      return fill(2, true);
    case kSetItems:
      return fill(popMark(), true);
    case kBinPut:
    case kLongBinPut:
    case kMemoize: {
      const uint64_t slot = opcode_ == kMemoize ? memo_.size() : littleEndian(asBytes(operand_));
      memo_[slot] = &top();
      return;
    }
    case kBinGet:
    case kLongBinGet: {
      const auto found = memo_.find(littleEndian(asBytes(operand_)));
      if (found == memo_.end()) failDamaged("it refers to an object that it lacks");
      return stack_.push_back(found->second);
    }
    case kStackGlobal: {
      const std::string& name = pop().text;
      const std::string& module = pop().text;
      if (module.size() + name.size() > kMaxName) failDamaged("a name does not end");
      push(Kind::Global).text = joinPath(module, name);
      return;
    }
    case kObj: {
      const size_t count = popMark();
      collect(Kind::Sequence, count - (count > 0));
      break;
    }
    case kNewObjEx:
      pop();
      break;
    case kReduce:
    case kNewObj:
      break;
    case kBuild: {
      const Pickled& state = pop();
      top().builtState = &state;
      return;
    }
    case kBinPersId: {
      const Pickled& id = pop();
      push(Kind::Persistent).arguments = &id;
      return;
    }
    default:
      fail(ErrorCode::Format, "the pickle has the unknown opcode {}", opcode_);
  }
  const Pickled& arguments = pop();
  call(pop(), arguments);
}

}  // namespace reflexarc
