#include "bridge.h"

#include <emscripten/val.h>

#include <map>
#include <optional>

#include "core/error.h"

namespace reflexarc::bindings {
namespace {

using emscripten::val;

/// Unwinds the C++ frames under a JavaScript callback that threw; web/bridge.ts keeps what it threw.
struct CallbackFailed {};

/// Carries a C++ function to JavaScript, which can hand it back.
constexpr ObjectClass kFunctionClass{"Function"};

struct State {
  val host;
  std::map<std::string, Exposed> exposed;
  /// JavaScript builds arguments here, leaves first, so that no user code runs under a C++ frame unguarded.
  Dynamic::List stack;
  /// Handle 0 is never used.
  Dynamic::List handles{Dynamic()};
  std::vector<int> freeHandles;
  std::optional<Error> error;
};

State& state() {
  static State& instance = *new State();
  return instance;
}

int newHandle(const Dynamic& object) {
  State& bridge = state();
  if (bridge.freeHandles.empty()) {
    bridge.handles.push_back(object);
    return static_cast<int>(bridge.handles.size() - 1);
  }
  const int handle = bridge.freeHandles.back();
  bridge.freeHandles.pop_back();
  bridge.handles[handle] = object;
  return handle;
}

void release(int handle) {
  state().handles[handle] = Dynamic();
  state().freeHandles.push_back(handle);
}

val toJs(const Dynamic& value) {
  using Kind = Dynamic::Kind;
  const val& host = state().host;
  switch (value.kind()) {
    case Kind::Null:
      return val::null();
    case Kind::Bool:
      return val(value.asBool());
    case Kind::Number:
      return val(value.asNumber());
    case Kind::BigInt:
      return val(value.asInteger());
    case Kind::String:
      return val(value.asString());
    case Kind::List: {
      val items = val::array();
      for (const Dynamic& item : value.asList()) items.call<void>("push", toJs(item));
      return items;
    }
    case Kind::Map: {
      val entries = val::array();
      for (const auto& [key, item] : value.asMap())
        entries.call<void>("push", toJs(Dynamic::list({key, item})));
      return host.call<val>("object", entries);
    }
    case Kind::Tensor: {
      const Tensor& tensor = value.asTensor();
      return host.call<val>("tensor", val(dtypeName(tensor.dtype())), toJs(Dynamic::fromDims(tensor.shape())),
                            reinterpret_cast<uintptr_t>(tensor.data()), tensor.size());
    }
    case Kind::Object:
      return host.call<val>("wrap", val(value.objectClass()->name), newHandle(value),
                            reinterpret_cast<uintptr_t>(value.objectOf(*value.objectClass()).get()));
    case Kind::Function:
      break;
  }
  return host.call<val>("wrap", val(kFunctionClass.name), newHandle(value), 0);
}

void push(Dynamic value) { state().stack.push_back(std::move(value)); }

Dynamic pop() {
  Dynamic top = std::move(state().stack.back());
  state().stack.pop_back();
  return top;
}

void truncateStack(size_t depth) {
  constexpr size_t kKeptCapacity = 1024;
  Dynamic::List& stack = state().stack;
  stack.resize(depth);
  if (stack.empty() && stack.capacity() > kKeptCapacity) stack = Dynamic::List();
}

Dynamic::List popMany(size_t count) {
  Dynamic::List& stack = state().stack;
  Dynamic::List items(stack.end() - static_cast<ptrdiff_t>(count), stack.end());
  truncateStack(stack.size() - count);
  return items;
}

void pushMap(size_t count) {
  const Dynamic::List items = popMany(2 * count);
  Dynamic::Map entries;
  for (size_t i = 0; i < count; ++i) entries.emplace_back(items[2 * i].asString(), items[2 * i + 1]);
  push(Dynamic::map(std::move(entries)));
}

uintptr_t pushTensor(const std::string& dtype, double count) {
  try {
    const Tensor tensor(parseDtype(dtype), {static_cast<int64_t>(count)});
    push(tensor);
    return reinterpret_cast<uintptr_t>(tensor.data());
  } catch (...) {
    keepCurrentException();
    return 0;
  }
}

void pushFunction(const val& callback) {
  push(Dynamic::function([callback](const Dynamic::List& arguments) {
    const size_t depth = state().stack.size();
    if (state().host.call<bool>("callBack", callback, toJs(arguments))) return pop();
    truncateStack(depth);
    throw CallbackFailed();
  }));
}

/// Its name comes on the stack, since embind frees a string argument twice when a call re-enters itself.
val invoke() {
  try {
    const std::string name = pop().asString();
    const Dynamic arguments = pop();
    const auto found = state().exposed.find(name);
    if (found == state().exposed.end()) fail(ErrorCode::Unsupported, "this wasm build has no \"{}\"", name);
    return toJs(found->second(arguments));
  } catch (...) {
    keepCurrentException();
    return state().host["failed"];
  }
}

val takeError() {
  const std::optional<Error> error = std::exchange(state().error, std::nullopt);
  return error ? toJs(Dynamic::list({errorCodeName(error->code()), error->message()})) : val::undefined();
}

}  // namespace

void expose(const char* name, Exposed function) { state().exposed[name] = function; }

const Dynamic& objectOfHandle(int handle) { return state().handles[handle]; }

void keepCurrentException() {
  try {
    throw;
  } catch (const Error& error) {
    state().error = error;
  } catch (const CallbackFailed&) {
    state().error.reset();
  } catch (const std::exception& error) {
    // The standard library throws here only for memory that it cannot have.
    state().error = Error(ErrorCode::Limit, format("out of memory ({})", error.what()));
  }
}

EMSCRIPTEN_BINDINGS(bridge) {
  using emscripten::function;
  function(
      "connect", +[](val host) { state().host = std::move(host); });
  function(
      "stackDepth", +[] { return state().stack.size(); });
  function("truncateStack", truncateStack);
  function(
      "pushNull", +[] { push({}); });
  function(
      "pushBool", +[](bool value) { push(value); });
  function(
      "pushNumber", +[](double value) { push(value); });
  function(
      "pushBigInt", +[](int64_t value) { push(Dynamic::bigInt(value)); });
  function(
      "pushString", +[](const std::string& value) { push(value); });
  function(
      "pushList", +[](size_t count) { push(popMany(count)); });
  function("pushMap", pushMap);
  function("pushTensor", pushTensor);
  function(
      "pushHandle", +[](int handle) { push(objectOfHandle(handle)); });
  function("pushFunction", pushFunction);
  function("invoke", invoke);
  function("takeError", takeError);
  function("release", release);
}

}  // namespace reflexarc::bindings
