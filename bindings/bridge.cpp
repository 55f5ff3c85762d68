#include "bridge.h"

#include <emscripten/em_macros.h>
#include <emscripten/val.h>

#include <cstring>
#include <optional>

#include "api/warnings.h"
#include "core/error.h"
#include "graph/node.h"
#include "graph/variable.h"

namespace reflexarc::bindings {
namespace {

using emscripten::val;

/// Unwinds the C++ frames under a JavaScript callback that threw; web/bridge.ts keeps what it threw.
struct CallbackFailed {};

/// Carries a C++ function to JavaScript, which can hand it back.
constexpr ObjectClass kFunctionClass{"Function"};

struct NamedFunction {
  const char* name;
  Exposed function;
};

struct State {
  val host;
  Vector<NamedFunction> exposed;
  /// JavaScript builds arguments here, leaves first, so that no user code runs under a C++ frame unguarded.
  Dynamic::List stack;
  /// Handle 0 is never used. A free handle holds the number of the next free one, so releasing allocates
  /// nothing.
  Dynamic::List handles{Dynamic()};
  int firstFree = 0;
  /// Why the last call failed: this error, a want of memory, or else what a callback threw.
  std::optional<Error> error;
  bool isOutOfMemory = false;
};

State& state() {
  static State& instance = *new State();
  return instance;
}

int newHandle(const Dynamic& object) {
  State& bridge = state();
  if (bridge.firstFree == 0) {
    bridge.handles.push_back(object);
    return static_cast<int>(bridge.handles.size() - 1);
  }
  const int handle = bridge.firstFree;
  bridge.firstFree = static_cast<int>(bridge.handles[handle].asNumber());
  bridge.handles[handle] = object;
  return handle;
}

/// The host answers `undefined` for a request that threw.
val answered(val answer) {
  if (answer.isUndefined()) throw CallbackFailed();
  return answer;
}

/// embind's own strings would take memory, and not check that they got it.
val textToJs(const std::string& text) {
  if (text.find('\0') == std::string::npos) return val::u8string(text.c_str());
  val parts = val::array();
  for (size_t at = 0; at <= text.size(); at += std::strlen(&text[at]) + 1)
    parts.call<void>("push", val::u8string(&text[at]));
  return parts.call<val>("join", val::global("String").call<val>("fromCharCode", 0));
}

/// What a console shows of a value or a variable. They are too many to be asked for that one by one.
std::string captionOf(const Dynamic& object) {
  if (object.holds<Value>()) return object.as<Value>()->type().text();
  if (!object.holds<Variable>()) return {};
  const Variable& variable = *object.as<Variable>();
  return format(variable.name().empty() ? "{}{}" : "\"{}\" {}", variable.name(), variable.type().text());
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
      return textToJs(value.asString());
    case Kind::List: {
      val items = val::array();
      for (const Dynamic& item : value.asList()) items.call<void>("push", toJs(item));
      return items;
    }
    case Kind::Map: {
      val entries = val::array();
      for (const auto& [key, item] : value.asMap()) {
        val entry = val::array();
        entry.call<void>("push", textToJs(key), toJs(item));
        entries.call<void>("push", entry);
      }
      return host.call<val>("object", entries);
    }
    case Kind::Tensor: {
      const Tensor& tensor = value.asTensor();
      return answered(host.call<val>("tensor", val(dtypeName(tensor.dtype())),
                                     toJs(Dynamic::fromDims(tensor.shape())),
                                     reinterpret_cast<uintptr_t>(tensor.data()), tensor.size()));
    }
    case Kind::Object:
      return answered(host.call<val>("wrap", val(value.objectClass()->name), newHandle(value),
                                     reinterpret_cast<uintptr_t>(value.objectOf(*value.objectClass()).get()),
                                     textToJs(captionOf(value))));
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

void dropStackTo(size_t depth) {
  constexpr size_t kKeptCapacity = 1024;
  Dynamic::List& stack = state().stack;
  stack.resize(depth);
  if (stack.empty() && stack.capacity() > kKeptCapacity) stack = Dynamic::List();
}

Dynamic::List popMany(size_t count) {
  Dynamic::List& stack = state().stack;
  Dynamic::List items(stack.end() - static_cast<ptrdiff_t>(count), stack.end());
  dropStackTo(stack.size() - count);
  return items;
}

Dynamic popMap(size_t count) {
  const Dynamic::List items = popMany(2 * count);
  Dynamic::Map entries;
  for (size_t i = 0; i < count; ++i) entries.emplace_back(items[2 * i].asString(), items[2 * i + 1]);
  return Dynamic::map(std::move(entries));
}

/// Gives 0 if `make` failed, and else 1. An exception that reached JavaScript would never be freed.
template <class Make>
int tryPush(Make make) {
  try {
    push(make());
    return 1;
  } catch (...) {
    keepCurrentException();
    return 0;
  }
}

Dynamic functionOf(const val& callback) {
  return Dynamic::function([callback](const Dynamic::List& arguments) {
    const size_t depth = state().stack.size();
    if (state().host.call<bool>("callBack", callback, toJs(arguments))) return pop();
    dropStackTo(depth);
    throw CallbackFailed();
  });
}

int pushFunction(const val& callback) {
  return tryPush([&] { return functionOf(callback); });
}

/// Its name is on top of the stack, and its arguments are below.
val invoke() {
  try {
    const Dynamic top = pop();
    const Dynamic arguments = pop();
    const std::string& name = top.asString();
    for (const NamedFunction& exposed : state().exposed) {
      if (*exposed.name == name[0] && name == exposed.name) return toJs(exposed.function(arguments));
    }
    fail(ErrorCode::Unsupported, "this wasm build has no \"{}\"", name);
  } catch (...) {
    keepCurrentException();
    return state().host["failed"];
  }
}

/// `[code, message]`. It allocates nothing, since memory may be what ran out.
val takeError() {
  const std::optional<Error> error = std::exchange(state().error, std::nullopt);
  if (!std::exchange(state().isOutOfMemory, false) && !error) return val::undefined();
  val both = val::array();
  both.call<void>("push", val(errorCodeName(error ? error->code() : ErrorCode::Limit)),
                  error ? textToJs(error->message()) : val("out of memory"));
  return both;
}

void connect(val host) {
  state().host = std::move(host);
  setWarningSink([](const std::string& message) { state().host.call<void>("warn", textToJs(message)); });
}

}  // namespace

void expose(const char* name, Exposed function) { state().exposed.push_back({name, function}); }

const Dynamic& objectOfHandle(int handle) { return state().handles[handle]; }

void keepCurrentException() {
  state().error.reset();
  state().isOutOfMemory = false;
  try {
    throw;
  } catch (Error& error) {
    state().error = std::move(error);
  } catch (const CallbackFailed&) {  // NOLINT(bugprone-empty-catch): JavaScript has what was thrown.
  } catch (const std::exception&) {
    // The standard library throws here only for memory that it cannot have.
    state().isOutOfMemory = true;
  }
}

// What takes and gives only numbers is a plain export: each wrapper of embind's would delay the start.
extern "C" {
EMSCRIPTEN_KEEPALIVE size_t stackDepth() { return state().stack.size(); }
EMSCRIPTEN_KEEPALIVE void truncateStack(size_t depth) { dropStackTo(depth); }
EMSCRIPTEN_KEEPALIVE void release(int handle) {
  state().handles[handle] = std::exchange(state().firstFree, handle);
}
EMSCRIPTEN_KEEPALIVE int pushNull() {
  return tryPush([] { return Dynamic(); });
}
EMSCRIPTEN_KEEPALIVE int pushBool(bool value) {
  return tryPush([=] { return value; });
}
EMSCRIPTEN_KEEPALIVE int pushNumber(double value) {
  return tryPush([=] { return value; });
}
EMSCRIPTEN_KEEPALIVE int pushBigInt(int64_t value) {
  return tryPush([=] { return Dynamic::bigInt(value); });
}
EMSCRIPTEN_KEEPALIVE int pushList(size_t count) {
  return tryPush([=] { return popMany(count); });
}
EMSCRIPTEN_KEEPALIVE int pushMap(size_t count) {
  return tryPush([=] { return popMap(count); });
}
EMSCRIPTEN_KEEPALIVE int pushHandle(int handle) {
  return tryPush([=] { return objectOfHandle(handle); });
}

/// Gives the address at which JavaScript writes its UTF-8, or null.
EMSCRIPTEN_KEEPALIVE const void* pushString(size_t bytes) {
  return tryPush([=] { return std::string(bytes, ' '); }) ? state().stack.back().asString().data() : nullptr;
}

/// Gives the address of its data, or null. The name of its dtype is on top of the stack.
EMSCRIPTEN_KEEPALIVE const void* pushTensor(double count) {
  const auto make = [=] { return Tensor(parseDtype(pop().asString()), {static_cast<int64_t>(count)}); };
  return tryPush(make) ? state().stack.back().asTensor().data() : nullptr;
}
}

EMSCRIPTEN_BINDINGS(bridge) {
  using emscripten::function;
  function("connect", connect);
  function("pushFunction", pushFunction);
  function("invoke", invoke);
  function("takeError", takeError);
}

}  // namespace reflexarc::bindings
