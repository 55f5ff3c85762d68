#include "checkpoint/stored.h"

#include "core/text.h"

namespace reflexarc {

StoredTensor& StoredCheckpoint::add(std::string key, TensorType type) {
  StoredTensor& entry = tensors.emplace_back();
  entry.path = key;
  entry.key = std::move(key);
  entry.type = std::move(type);
  return entry;
}

StoredTensor& StoredCheckpoint::add(std::string key, Tensor tensor) {
  StoredTensor& entry = add(std::move(key), tensor.type());
  entry.tensor = std::move(tensor);
  return entry;
}

const StoredTensor* StoredCheckpoint::find(std::string_view key) const {
  for (const StoredTensor& entry : tensors) {
    if (entry.key == key) return &entry;
  }
  return nullptr;
}

std::string escapeTensorFlowName(std::string_view name) {
  std::string escaped;
  for (const char letter : name) {
    if (letter == '.' || letter == '/') escaped += '.';
    escaped += letter == '/' ? 'S' : letter;
  }
  return escaped;
}

std::string pathOfTensorFlowKey(std::string_view key) {
  if (key.ends_with(kVariableSuffix + 1)) key.remove_suffix(std::string_view(kVariableSuffix + 1).size());
  if (key.ends_with('/')) key.remove_suffix(1);
  std::string path;
  for (size_t at = 0; at < key.size(); at++) {
    const char next = at + 1 < key.size() ? key[at + 1] : '\0';
    if (key[at] != '.') {
      path += key[at] == '/' ? '.' : key[at];
    } else if (next == '.' || next == 'S') {
      path += next == '.' ? '.' : '/';
      at++;
    }
  }
  return path;
}

}  // namespace reflexarc
