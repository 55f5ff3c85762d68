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

// The numbers of fields, as in tensor_bundle.proto, tensor_shape.proto, tensor_slice.proto and
// trackable_object_graph.proto.
enum EntryField : uint8_t {
  kDtype = 1,
  kShape = 2,
  kShard = 3,
  kOffset = 4,
  kSize = 5,
  kCrc = 6,
  kSlices = 7
};
enum ShapeField : uint8_t { kAxes = 2 };
enum AxisField : uint8_t { kAxisSize = 1 };
enum SliceField : uint8_t { kExtents = 1 };
enum ExtentField : uint8_t { kStart = 1, kLength = 2 };
enum GraphField : uint8_t { kNodes = 1 };
enum NodeField : uint8_t { kChildren = 1, kAttributes = 2, kSlots = 3 };
/// A child has the first two, and a slot all three.
enum ReferenceField : uint8_t { kReferredNode = 1, kReferenceName = 2, kSlotNode = 3 };
enum AttributeField : uint8_t { kAttributeName = 1, kFullName = 2, kCheckpointKey = 3 };

int64_t integerField(Bytes message, uint32_t number, int64_t fallback = 0) {
  for (ProtoReader field(message); field.next();) {
    if (field.number() == number) fallback = field.integer();
  }
  return fallback;
}

Vector<Bytes> repeatedField(Bytes message, uint32_t number) {
  Vector<Bytes> items;
  for (ProtoReader field(message); field.next();) {
    if (field.number() == number) items.push_back(field.bytes());
  }
  return items;
}

std::string textField(Bytes message, uint32_t number) {
  const Vector<Bytes> items = repeatedField(message, number);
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
  entry.dtype = integerField(record, kDtype);
  for (const Bytes shape : repeatedField(record, kShape)) {
    for (const Bytes axis : repeatedField(shape, kAxes)) entry.shape.push_back(integerField(axis, kAxisSize));
  }
  entry.shard = integerField(record, kShard);
  entry.offset = integerField(record, kOffset);
  entry.size = integerField(record, kSize);
  entry.maskedCrc = static_cast<uint32_t>(integerField(record, kCrc));
  for (const Bytes slice : repeatedField(record, kSlices)) {
    Dims& bounds = entry.slices.emplace_back();
    for (const Bytes axis : repeatedField(slice, kExtents)) {
      bounds.push_back(integerField(axis, kStart));
      bounds.push_back(integerField(axis, kLength, -1));
    }
  }
  return entry;
}

std::string encodeBundleEntry(const BundleEntry& entry) {
  std::string shape;
  for (const int64_t size : entry.shape) {
    std::string axis;
    putIntegerField(axis, kAxisSize, size);
    putSizedField(shape, kAxes, axis);
  }
  std::string record;
  putIntegerField(record, kDtype, entry.dtype);
  putSizedField(record, kShape, shape);
  putIntegerField(record, kOffset, entry.offset);
  putIntegerField(record, kSize, entry.size);
  putVarint(record, tagOf(kCrc, WireType::Fixed32));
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

Vector<StoredNode> decodeObjectGraph(Bytes record) {
  const Vector<Bytes> records = repeatedField(record, kNodes);
  const auto nodeIn = [&](Bytes message, uint32_t number) {
    const auto node = static_cast<uint64_t>(integerField(message, number));
    if (node >= records.size()) fail(ErrorCode::Format, "the object graph has no node {}", node);
    return static_cast<size_t>(node);
  };
  Vector<StoredNode> nodes;
  for (const Bytes source : records) {
    StoredNode& node = nodes.emplace_back();
    for (const Bytes child : repeatedField(source, kChildren))
      node.children.push_back({textField(child, kReferenceName), nodeIn(child, kReferredNode)});
    for (const Bytes attribute : repeatedField(source, kAttributes)) {
      if (textField(attribute, kAttributeName) == kVariableAttribute)
        node.variableKey = textField(attribute, kCheckpointKey);
    }
    for (const Bytes slot : repeatedField(source, kSlots)) {
      node.slots.push_back(
          {nodeIn(slot, kReferredNode), textField(slot, kReferenceName), nodeIn(slot, kSlotNode)});
    }
  }
  return nodes;
}

std::string encodeObjectGraph(const Vector<StoredNode>& nodes) {
  const auto reference = [](size_t first, std::string_view name, size_t last) {
    std::string message;
    putIntegerField(message, kReferredNode, first);
    putSizedField(message, kReferenceName, name);
    putIntegerField(message, kSlotNode, last);
    return message;
  };
  std::string graph;
  for (const StoredNode& node : nodes) {
    std::string record;
    for (const auto& child : node.children)
      putSizedField(record, kChildren, reference(child.node, child.name, 0));
    if (!node.variableKey.empty()) {
      std::string attribute;
      putSizedField(attribute, kAttributeName, kVariableAttribute);
      putSizedField(attribute, kFullName, textBefore(node.variableKey, kVariableSuffix));
      putSizedField(attribute, kCheckpointKey, node.variableKey);
      putSizedField(record, kAttributes, attribute);
    }
    for (const auto& slot : node.slots)
      putSizedField(record, kSlots, reference(slot.variable, slot.name, slot.node));
    putSizedField(graph, kNodes, record);
  }
  return graph;
}

Vector<std::string> decodeStrings(Bytes data, int64_t count, uint32_t& crc) {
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
  Vector<std::string> strings;
  for (const int64_t length : lengths) strings.emplace_back(asText(takeBytes(data, length)));
  return strings;
}

std::string encodeStrings(const Vector<std::string>& strings, uint32_t& crc) {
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
