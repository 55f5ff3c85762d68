#include "io/hdf5/header.h"

#include <algorithm>

#include "core/error.h"
#include "io/bytes.h"
#include "io/hdf5/containers.h"

namespace reflexarc::hdf5 {
namespace {

bool hasBit(uint64_t flags, int bit) { return (flags >> bit & 1) != 0; }

/// A field whose width the lowest two bits of `flags` give.
uint64_t sizedNumber(Cursor& cursor, uint8_t flags) { return cursor.number(size_t{1} << (flags & 3)); }

Link readLink(Cursor message) {
  const uint8_t flags = message.skip(1).byte();
  const bool isHard = !hasBit(flags, 3) || message.byte() == 0;
  message.skip((hasBit(flags, 2) ? 8 : 0) + (hasBit(flags, 4) ? 1 : 0));
  const std::string_view name = message.part(sizedNumber(message, flags)).text();
  return {std::string(name), isHard ? message.address() : kUndefined};
}

/// The groups of files before HDF5 1.8, which are still the default.
void addSymbols(Cursor table, Vector<Link>& links) {
  Image& image = table.image();
  const Address tree = table.address();
  const Address names = image.at(table.address(), "HEAP").skip(4 + 2 * image.lengthBytes).address();
  for (const TreeLeaf& leaf : leavesOfTree(image, tree, image.lengthBytes)) {
    Cursor node = image.at(leaf.child, "SNOD").skip(2);
    for (uint64_t left = node.number(2); left > 0; --left) {
      image.spend(sizeof(Link));
      const std::string_view name = image.at(names).skip(node.length()).text();
      links.push_back({std::string(name), node.address()});
      node.skip(24);
    }
  }
}

}  // namespace

Header::Header(Image& image, Address address) : image_(&image) {
  Cursor prefix = image.at(address);
  const bool isOld = prefix.byte() == 1;
  Vector<Cursor> blocks;
  // What stands between a message's flags and its body.
  size_t spareBytes = 3;
  if (isOld) {
    const uint64_t size = prefix.skip(7).number(4);
    blocks.push_back(prefix.skip(4).part(size));
  } else {
    prefix = image.at(address, "OHDR");
    const uint8_t flags = prefix.skip(1).byte();
    prefix.skip((hasBit(flags, 5) ? 16 : 0) + (hasBit(flags, 4) ? 4 : 0));
    blocks.push_back(prefix.part(sizedNumber(prefix, flags)));
    spareBytes = hasBit(flags, 2) ? 2 : 0;
  }
  const size_t typeBytes = isOld ? 2 : 1;
  for (size_t next = 0; next < blocks.size(); ++next) {
    for (Cursor block = blocks[next]; block.rest().size() >= typeBytes + 3 + spareBytes;) {
      image.spend(sizeof(Message));
      const auto type = static_cast<MessageType>(block.number(typeBytes));
      const uint64_t size = block.number(2);
      const bool isShared = hasBit(block.byte(), 1);
      Cursor body = block.skip(spareBytes).part(size);
      messages_.push_back({type, isShared, body});
      if (type != MessageType::Continuation) continue;
      const Address start = body.address();
      const std::string_view signature = isOld ? "" : "OCHK";
      blocks.push_back(
          image.at(start, signature).part(body.length() - (isOld ? 0 : signature.size() + kChecksumBytes)));
    }
  }
}

std::optional<Cursor> Header::find(MessageType type) const {
  for (const Message& message : messages_) {
    if (message.type == type) return message.isShared ? sharedMessage(message.body, type) : message.body;
  }
  return std::nullopt;
}

Cursor Header::get(MessageType type) const {
  const std::optional<Cursor> message = find(type);
  if (!message) failDamaged("a dataset's header is incomplete");
  return *message;
}

Vector<Cursor> Header::all(MessageType type, MessageType info) const {
  Vector<Cursor> found;
  for (const Message& message : messages_) {
    if (message.type == type && !message.isShared) found.push_back(message.body);
  }
  std::optional<Cursor> dense = find(info);
  if (!dense) return found;
  const bool isLink = type == MessageType::Link;
  if (hasBit(dense->skip(1).byte(), 0)) dense->skip(isLink ? 8 : 2);
  const Address heap = dense->address();
  if (heap == kUndefined) return found;
  for (Cursor record : recordsOfTree(*image_, dense->address())) {
    found.push_back(fractalHeapObject(*image_, heap, isLink ? record.skip(4) : record.part(8)));
  }
  return found;
}

Vector<Link> Header::links() const {
  Vector<Link> links;
  if (const std::optional<Cursor> table = find(MessageType::SymbolTable)) addSymbols(*table, links);
  for (const Cursor& message : all(MessageType::Link, MessageType::LinkInfo))
    links.push_back(readLink(message));
  eraseIf(links, [](const Link& link) { return link.target == kUndefined; });
  std::sort(links.begin(), links.end(), [](const Link& a, const Link& b) { return a.name < b.name; });
  return links;
}

Vector<Cursor> Header::attributes() const { return all(MessageType::Attribute, MessageType::AttributeInfo); }

Cursor Header::sharedMessage(Cursor reference, MessageType type) {
  constexpr uint8_t kInSharedHeap = 1;
  const uint8_t version = reference.byte();
  if (reference.byte() == kInSharedHeap && version >= 3) {
    fail(ErrorCode::Unsupported, "HDF5 files with a table of shared messages are not supported");
  }
  Image& image = reference.image();
  const Header owner(image, reference.skip(version == 1 ? 6 + image.lengthBytes : 0).address());
  for (const Message& message : owner.messages_) {
    if (message.type == type && !message.isShared) return message.body;
  }
  failDamaged("a shared message is missing");
}

}  // namespace reflexarc::hdf5
