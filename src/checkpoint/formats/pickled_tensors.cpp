#include "checkpoint/formats/pickled_tensors.h"

#include "checkpoint/formats/numpy.h"
#include "core/error.h"
#include "io/bytes.h"
#include "io/scanning.h"

namespace reflexarc {
namespace {

using Kind = Pickled::Kind;

/// In the order of Dtype; `-` has no storage class.
constexpr std::string_view kStorageClasses = "Float Double Char Byte Int Long Bool Short - - - Half BFloat16";
constexpr std::string_view kTorchDtypes =
    "float32 float64 int8 uint8 int32 int64 bool int16 uint16 uint32 uint64 float16 bfloat16";

/// What stands for a storage where plain `pickle.dump` wrote a tensor.
constexpr std::string_view kInlineStorageLoader = "torch.storage._load_from_bytes";

/// An object is closed while it is being walked, which ends cycles, and for good if it gave no tensor.
constexpr uint8_t kClosed = 1;

bool isStorage(const Pickled& object) {
  return object.kind == Kind::Persistent && object.argument(0).text == "storage";
}

std::string_view storageClass(const Pickled& storage) {
  return textBefore(lastPart(storage.argument(1).name(), '.'), "Storage");
}

/// Also of the classes that are not read, whose bytes must be passed over.
int64_t itemBytesOf(std::string_view storageClass) {
  const int dtype = indexOfWord(kStorageClasses, storageClass);
  if (dtype >= 0) return static_cast<int64_t>(itemSize(static_cast<Dtype>(dtype)));
  return storageClass == "ComplexDouble"  ? 16
         : storageClass == "ComplexFloat" ? 8
         : storageClass == "QInt32"       ? 4
                                          : 1;
}

std::string keyText(const Pickled& key, size_t position) {
  if (key.kind == Kind::Text || key.kind == Kind::Binary) return key.text;
  if (key.kind == Kind::Bool) return key.number != 0 ? "True" : "False";
  if (key.kind == Kind::Integer || key.kind == Kind::Real) return format("{}", key.number);
  return key.isNone() ? "None" : format("#{}", position);
}

bool mayHoldTensors(const Pickled& object) { return object.kind >= Kind::Sequence && object.mark != kClosed; }

}  // namespace

void PickledTensors::declareStorages(const Pickle& pickle, std::string_view folder) {
  folder_ = folder;
  for (const Pickled& object : pickle.objects()) {
    if (!isStorage(object)) continue;
    collector_.countKeyBytes(object.argument(2).text.size());
    Storage& storage = storages[folder_ + object.argument(2).text];
    if (storage.bytes != kUnknown) continue;
    storage.itemBytes = itemBytesOf(storageClass(object));
    storage.bytes = object.argument(4).integer() * storage.itemBytes;
    if (storage.bytes < 0) fail(ErrorCode::Format, "a storage has a negative size");
    collector_.limits.check(storage.bytes, "a storage");
  }
}

void PickledTensors::list(const Pickle& pickle, const std::string& rootPath) {
  stepsLeft_ = 1'000'000 + 64 * static_cast<uint64_t>(pickle.objects().size());
  visit(pickle.root(), rootPath, 0);
}

void PickledTensors::finish() {
  collector_.checkSupported();
  for (Pending& tensor : pending_) {
    const Storage& storage = *tensor.storage;
    if (!storage.data || static_cast<int64_t>(storage.data.size()) < storage.bytes) {
      fail(ErrorCode::Format, "the data of \"{}\" is missing", collector_.entry(tensor.entry).key);
    }
    collector_.setView(tensor.entry, storage.data, std::move(tensor.view));
  }
  pending_.clear();
  storages.clear();
  inlined_.clear();
  inlineNumbers_.clear();
}

void PickledTensors::spend(size_t steps) {
  if (steps > stepsLeft_) fail(ErrorCode::Limit, "the pickle repeats its objects too often");
  stepsLeft_ -= steps;
}

void PickledTensors::visit(const Pickled& object, const std::string& path, size_t depth) {
  if (!mayHoldTensors(object)) return;
  if (depth > kMaxNesting) fail(ErrorCode::Limit, "the pickle is nested deeper than {}", kMaxNesting);
  spend(1 + object.state().items.size());
  collector_.countKeyBytes(path.size() / 4);
  const size_t before = collector_.checkpoint.tensors.size();
  object.mark = kClosed;
  if (object.kind == Kind::Call) visitCall(object, path, depth);
  visitItems(object, path, depth);
  if (collector_.checkpoint.tensors.size() > before) object.mark = 0;
}

void PickledTensors::visitItems(const Pickled& container, const std::string& path, size_t depth,
                                const Pickled* skipped) {
  const size_t step = container.hasPairs ? 2 : 1;
  for (size_t at = 0; at < container.items.size(); at += step) {
    spend(1 + (skipped != nullptr ? skipped->items.size() : 0));
    const Pickled& item = container[at + step - 1];
    if (!mayHoldTensors(item)) continue;
    const std::string key = container.hasPairs ? keyText(container[at], at / 2) : format("{}", at);
    bool isSkipped = false;
    for (size_t name = 0; skipped != nullptr && name < skipped->items.size(); ++name) {
      isSkipped |= (*skipped)[name].text == key;
    }
    if (!isSkipped) visit(item, joinPath(path, key), depth + 1);
  }
}

void PickledTensors::visitCall(const Pickled& call, const std::string& path, size_t depth) {
  const std::string_view name = call.name();
  if (name.starts_with("torch.") && name.find("._rebuild_") != std::string_view::npos) {
    // A subclass of Tensor wraps the usual call.
    if (name.find("_from_type") == std::string_view::npos)
      return addTorchTensor(*call.callee, *call.arguments, path, depth);
    return addTorchTensor(call.argument(0), call.argument(2), path, depth);
  }
  if (name.starts_with("torch.jit._pickle.") || name == "torch.nn.parameter.Parameter") {
    return visit(call.argument(0), path, depth + 1);
  }
  if (name.starts_with("__torch__.")) return visitScriptModule(call, path, depth);
  if (name.starts_with("numpy.random.") || name == kInlineStorageLoader) return;
  if (name.ends_with(".OptimizedModule") && !call.argument(0).isNone()) {
    return visit(call.argument(0), joinPath(path, "_orig_mod"), depth + 1);
  }

  if (const std::optional<PickledArray> array = PickledArray::of(call)) {
    if (array->type.isObject()) {
      if (array->shape.empty()) return visit((*array->data)[0], path, depth + 1);
      return visitItems(*array->data, path, depth);
    }
    if (array->isScalar) return;
    if (!array->type.dtype) return collector_.noteUnsupported(path, "NumPy dtype " + array->type.text);
    const size_t entry = collector_.add(path, {*array->type.dtype, array->shape});
    if (collector_.wants(entry))
      setNumpyEntry(collector_, entry, array->type, array->strides, array->storage());
    return;
  }

  if (call.attribute("_modules").hasPairs) {
    // Before protocol 4 a set is a call on a list.
    const Pickled& transient = call.attribute("_non_persistent_buffers_set");
    visitItems(call.attribute("_parameters"), path, depth);
    visitItems(call.attribute("_buffers"), path, depth,
               transient.kind == Kind::Call ? &transient.argument(0) : &transient);
    return visitItems(call.attribute("_modules"), path, depth);
  }
  // Any other object: its attributes, or the fields of a named tuple.
  if (call.state().kind == Kind::Dict) return visitItems(call.state(), path, depth);
  if (!call.state().isNone()) return visit(call.state(), path, depth + 1);
  if (call.items.empty() && !call.hasPairs) visitItems(*call.arguments, path, depth);
}

void PickledTensors::visitScriptModule(const Pickled& module, const std::string& path, size_t depth) {
  const std::string_view className = lastPart(module.name(), '.');
  const auto source = scriptSources.find(std::string(module.name().substr(0, module.name().rfind('.'))));
  std::string_view definition;
  if (source != scriptSources.end()) {
    spend(source->second.size() / 256);
    definition = textBefore(textAfter(source->second, format("class {}(Module):", className)), "\nclass ");
  }
  // Old files do not list their buffers, so there every tensor counts.
  const std::string_view buffers = textAfter(definition, "__buffers__ = ");
  const std::string listed =
      format("{}{}", textBefore(textAfter(definition, "__parameters__ = "), "\n"), textBefore(buffers, "\n"));
  const Pickled& state = module.state();
  if (!state.hasPairs) return visit(state, path, depth + 1);
  for (size_t at = 0; at < state.items.size(); at += 2) {
    const std::string& key = state[at].text;
    const std::string_view maker = state[at + 1].name();
    spend(listed.size() / 256);
    const bool isListed =
        buffers.empty() ? maker.starts_with("torch._") : listed.find('"' + key + '"') != std::string::npos;
    if (isListed || maker.starts_with("__torch__.")) visit(state[at + 1], joinPath(path, key), depth + 1);
  }
}

/// Its one argument is a file of the legacy format that holds the storage alone.
PickledTensors::InlineStorage& PickledTensors::readInline(const Pickled& call) {
  constexpr int kPickles = 5;
  constexpr int kObjectPickle = 3;
  const size_t known =
      inlineNumbers_.emplace(reinterpret_cast<uintptr_t>(&call), inlined_.size()).first->second;
  if (known < inlined_.size()) return *inlined_[known];
  InlineStorage& found = *inlined_.emplace_back(std::make_unique<InlineStorage>());
  const Tensor file = pickledBytes(call.argument(0));
  Bytes rest = file.bytes();
  for (int part = 0; part < kPickles; ++part) {
    auto pickle = std::make_unique<Pickle>(collector_);
    if (!pickle->take(rest)) fail(ErrorCode::Format, "a pickled storage is incomplete");
    if (part == kObjectPickle) found.id = std::move(pickle);
  }
  takeBytes(rest, sizeof(uint64_t));
  found.storage.data = joinBytes({rest});
  return found;
}

void PickledTensors::addTorchTensor(const Pickled& function, const Pickled& arguments,
                                    const std::string& path, size_t depth) {
  const std::string_view form = textAfter(function.name(), "._rebuild_");
  if (form.starts_with("parameter") || form.starts_with("device_tensor"))
    return visit(arguments[0], path, depth + 1);
  if (!form.starts_with("tensor")) return collector_.noteUnsupported(path, function.name());
  InlineStorage* inlined = arguments[0].name() == kInlineStorageLoader ? &readInline(arguments[0]) : nullptr;
  const Pickled& stored = inlined != nullptr ? inlined->id->root() : arguments[0];
  if (!isStorage(stored)) return collector_.noteUnsupported(path, "a tensor that torch.save did not write");
  const bool namesDtype = form == "tensor_v3";
  const int dtype = namesDtype ? indexOfWord(kTorchDtypes, lastPart(arguments[6].name(), '.'))
                               : indexOfWord(kStorageClasses, storageClass(stored));
  if (dtype < 0)
    return collector_.noteUnsupported(path, (namesDtype ? arguments[6] : stored.argument(1)).name());
  if (arguments[namesDtype ? 7 : 6].field("neg").number != 0)
    return collector_.noteUnsupported(path, "a negated view");

  const size_t entry = collector_.add(path, {static_cast<Dtype>(dtype), arguments[2].integers()});
  if (!collector_.wants(entry)) return;
  Storage& storage = inlined != nullptr ? inlined->storage : storages[folder_ + stored.argument(2).text];
  storage.isWanted = true;
  // The oldest files have views of storages too, as (key, offset, size).
  const Pickled& window = stored.argument(5);
  const int64_t offset = arguments[1].integer() + (window.isNone() ? 0 : window[1].integer());
  pending_.push_back({entry, &storage, {offset, arguments[3].integers()}});
}

}  // namespace reflexarc
