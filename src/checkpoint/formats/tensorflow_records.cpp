#include "checkpoint/formats/tensorflow_records.h"

#include "core/error.h"
#include "io/bytes.h"
#include "io/crc.h"
#include "io/json.h"
#include "io/protobuf.h"
#include "io/sorted_table.h"

namespace reflexarc {
namespace {

constexpr std::string_view kVariableAttribute = "VARIABLE_VALUE";

int64_t integerField(Bytes message, uint32_t number, int64_t fallback = 0) {
  for (ProtoReader field(message); field.next();) {
    if (field.number() == number) fallback = field.integer();
  }
  return fallback;
}

std::vector<Bytes> repeatedField(Bytes message, uint32_t number) {
  std::vector<Bytes> items;
  for (ProtoReader field(message); field.next();) {
    if (field.number() == number) items.push_back(field.bytes());
  }
  return items;
}

std::string textField(Bytes message, uint32_t number) {
  const std::vector<Bytes> items = repeatedField(message, number);
  return std::string(items.empty() ? std::string_view() : asText(items.back()));
}

/// Big-endian, behind as many one bits as it has bytes.
void putOrderedNumber(std::string& out, int64_t value) {
  if (value < 0) return out.push_back('\x7f');
  int width = 1;
  while (width < 8 && value >> (7 * width - 1) != 0) ++width;
  const uint64_t marked = static_cast<uint64_t>(value) | ((uint64_t{1} << width) - 1) << 7 * width;
  while (width-- > 0) out += static_cast<char>(marked >> 8 * width);
}

uint32_t crcOfLength(uint64_t length, uint32_t crc) {
  std::string bytes;
  putLittleEndian(bytes, length, 4);
  return crc32c(asBytes(bytes), crc);
}

std::string fiveDigits(int64_t number) {
  std::string digits = format("{}", number);
  while (digits.size() < 5) digits.insert(0, "0");
  return digits;
}

}  // namespace

BundleEntry decodeBundleEntry(Bytes record) {
  BundleEntry entry;
  entry.dtype = integerField(record, 1);
  for (const Bytes shape : repeatedField(record, 2)) {
    for (const Bytes axis : repeatedField(shape, 2)) entry.shape.push_back(integerField(axis, 1));
  }
  entry.shard = integerField(record, 3);
  entry.offset = integerField(record, 4);
  entry.size = integerField(record, 5);
  entry.maskedCrc = static_cast<uint32_t>(integerField(record, 6));
  for (const Bytes slice : repeatedField(record, 7)) {
    Dims& bounds = entry.slices.emplace_back();
    for (const Bytes axis : repeatedField(slice, 1)) {
      bounds.push_back(integerField(axis, 1));
      bounds.push_back(integerField(axis, 2, -1));
    }
  }
  return entry;
}

std::string encodeBundleEntry(const BundleEntry& entry) {
  std::string shape;
  for (const int64_t size : entry.shape) {
    std::string axis;
    putIntegerField(axis, 1, size);
    putSizedField(shape, 2, axis);
  }
  std::string record;
  putIntegerField(record, 1, entry.dtype);
  putSizedField(record, 2, shape);
  putIntegerField(record, 4, entry.offset);
  putIntegerField(record, 5, entry.size);
  putVarint(record, 6 << 3 | static_cast<int>(WireType::Fixed32));
  putLittleEndian(record, entry.maskedCrc, 4);
  return record;
}

std::string sliceKey(std::string_view key, const Dims& slice) {
  std::string encoded(1, '\0');
  for (const char letter : key) {
    encoded += letter;
    if (letter == '\0' || letter == '\xff') encoded += static_cast<char>(~letter);
  }
  putLittleEndian(encoded, 0x0100, 2);
  putLittleEndian(encoded, slice.empty() ? 0 : slice.size() / 2 << 8 | 1, slice.empty() ? 1 : 2);
  for (const int64_t bound : slice) putOrderedNumber(encoded, bound);
  return encoded;
}

std::vector<StoredNode> decodeObjectGraph(Bytes record) {
  const std::vector<Bytes> records = repeatedField(record, 1);
  const auto nodeIn = [&](Bytes message, uint32_t number) {
    const auto node = static_cast<uint64_t>(integerField(message, number));
    if (node >= records.size()) fail(ErrorCode::Format, "the object graph has no node {}", node);
    return static_cast<size_t>(node);
  };
  std::vector<StoredNode> nodes;
  for (const Bytes source : records) {
    StoredNode& node = nodes.emplace_back();
    for (const Bytes child : repeatedField(source, 1))
      node.children.push_back({textField(child, 2), nodeIn(child, 1)});
    for (const Bytes attribute : repeatedField(source, 2)) {
      if (textField(attribute, 1) == kVariableAttribute) node.variableKey = textField(attribute, 3);
    }
    for (const Bytes slot : repeatedField(source, 3)) {
      node.slots.push_back({nodeIn(slot, 1), textField(slot, 2), nodeIn(slot, 3)});
    }
  }
  return nodes;
}

std::string encodeObjectGraph(const std::vector<StoredNode>& nodes) {
  const auto reference = [](size_t first, std::string_view name, size_t last) {
    std::string message;
    putIntegerField(message, 1, first);
    putSizedField(message, 2, name);
    putIntegerField(message, 3, last);
    return message;
  };
  std::string graph;
  for (const StoredNode& node : nodes) {
    std::string record;
    for (const auto& child : node.children) putSizedField(record, 1, reference(child.node, child.name, 0));
    if (!node.variableKey.empty()) {
      std::string attribute;
      putSizedField(attribute, 1, kVariableAttribute);
      putSizedField(attribute, 2, textBefore(node.variableKey, kVariableSuffix));
      putSizedField(attribute, 3, node.variableKey);
      putSizedField(record, 2, attribute);
    }
    for (const auto& slot : node.slots)
      putSizedField(record, 3, reference(slot.variable, slot.name, slot.node));
    putSizedField(graph, 1, record);
  }
  return graph;
}

std::vector<std::string> decodeStrings(Bytes data, int64_t count, uint32_t& crc) {
  Dims lengths;
  crc = 0;
  for (; count > 0; --count) {
    lengths.push_back(static_cast<int64_t>(takeVarint(data)));
    crc = crcOfLength(lengths.back(), crc);
  }
  const uint32_t lengthsCrc = maskCrc(crc);
  crc = crc32c(data, crc);
  if (takeLittleEndian(data, 4) != lengthsCrc)
    fail(ErrorCode::Checksum, "string lengths fail their CRC32C check");
  std::vector<std::string> strings;
  for (const int64_t length : lengths) strings.emplace_back(asText(takeBytes(data, length)));
  return strings;
}

std::string encodeStrings(const std::vector<std::string>& strings, uint32_t& crc) {
  std::string data;
  crc = 0;
  for (const std::string& text : strings) {
    putVarint(data, text.size());
    crc = crcOfLength(text.size(), crc);
  }
  const size_t lengthBytes = data.size();
  putLittleEndian(data, maskCrc(crc), 4);
  for (const std::string& text : strings) data += text;
  crc = crc32c(asBytes(data).subspan(lengthBytes), crc);
  return data;
}

std::string shardName(std::string_view prefix, int64_t shard, int64_t shardCount) {
  return format("{}.data-{}-of-{}", prefix, fiveDigits(shard), fiveDigits(shardCount));
}

}  // namespace reflexarc
