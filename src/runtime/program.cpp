#include "runtime/program.h"

#include "runtime/derived.h"

namespace reflexarc {

void Program::bind(void* const* arguments) {
  for (size_t i = 0; i < arguments_.size(); ++i) {
    if (arguments_[i] == arguments[i]) continue;
    arguments_[i] = arguments[i];
    epoch_ = 0;
  }
}

void Program::run(size_t first, size_t end) {
  if (epoch_ != context_.epoch()) resolve();
  void* const* addresses = addresses_.data();
  const Step* last = steps_.data() + stepsBefore_[end];
  for (const Step* step = steps_.data() + stepsBefore_[first]; step != last; ++step) {
    step->run(addresses + step->firstPlace);
  }
}

void Program::resolve() {
  for (const Block& block : blocks_) {
    if (block.derived) block.derived->refresh();
  }
  for (size_t i = 0; i < places_.size(); ++i) {
    const Block& block = blocks_[places_[i].block];
    uint8_t* base = nullptr;
    if (block.variable) {
      base = block.variable->value().data();
    } else if (block.derived) {
      base = block.derived->value().data();
    } else if (block.constant) {
      base = block.constant.data();
    } else {
      base = static_cast<uint8_t*>(arguments_[block.argument]) + block.offset;
    }
    addresses_[i] = base + places_[i].offset;
  }
  epoch_ = context_.epoch();
}

}  // namespace reflexarc
