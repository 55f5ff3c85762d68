#include "api/warnings.h"

namespace reflexarc {
namespace {

WarningSink currentSink = nullptr;

}  // namespace

void setWarningSink(WarningSink sink) { currentSink = sink; }

void warn(const std::string& message) {
  if (currentSink != nullptr) currentSink(message);
}

}  // namespace reflexarc
