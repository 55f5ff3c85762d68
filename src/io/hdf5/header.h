#pragma once

#include <optional>
#include <string>

#include "io/hdf5/image.h"

namespace reflexarc::hdf5 {

enum class MessageType : uint16_t {
  Dataspace = 1,
  LinkInfo = 2,
  Datatype = 3,
  FillValue = 5,
  Link = 6,
  ExternalFiles = 7,
  Layout = 8,
  Filters = 11,
  Attribute = 12,
  Continuation = 16,
  SymbolTable = 17,
  AttributeInfo = 21,
};

struct Link {
  std::string name;
  Address target = kUndefined;
};

/// The header of a group or a dataset: a list of messages.
class Header {
 public:
  Header(Image& image, Address address);

  std::optional<Cursor> find(MessageType type) const;
  /// Throws `format` if there is none.
  Cursor get(MessageType type) const;
  /// A group's members, by name. Links that name a path or another file are left out.
  Vector<Link> links() const;
  /// The messages of the attributes.
  Vector<Cursor> attributes() const;

  /// The message that `reference` stands for, in the header of a named datatype.
  static Cursor sharedMessage(Cursor reference, MessageType type);

 private:
  struct Message {
    MessageType type;
    bool isShared;
    Cursor body;
  };

  /// Those of a type, and those that the message `info` keeps in a heap once there are many.
  Vector<Cursor> all(MessageType type, MessageType info) const;

  Image* image_;
  Vector<Message> messages_;
};

}  // namespace reflexarc::hdf5
