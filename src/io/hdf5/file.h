#pragma once

#include <list>
#include <map>

#include "io/hdf5/chunks.h"
#include "io/hdf5/filters.h"
#include "io/hdf5/header.h"
#include "io/reader.h"

namespace reflexarc::hdf5 {

/// The groups, datasets and attributes of a whole HDF5 file, by path. A path has no leading slash, and that
/// of the root is empty.
class File {
 public:
  struct Dataset {
    std::string path;
    TensorType type;
    /// Names what keeps it from being read; empty if nothing does.
    std::string unsupported;
  };

  /// Takes the file as a uint8 tensor. Throws `truncated` or `format`.
  File(Tensor bytes, ReadLimits limits);
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  /// Depth first, each group's members by name.
  const Vector<Dataset>& datasets() const { return datasets_; }
  bool has(const std::string& path) const { return objects_.contains(path); }

  // Each throws `format` unless there is such a dataset.
  /// The tensor may share the file's memory, and has its values once `work` has given false.
  Tensor readNumbers(const std::string& path);
  Vector<std::string> readStrings(const std::string& path);

  /// Unpacks a few milliseconds of chunks, and says whether any are left.
  bool work();

  /// The strings of an attribute; none if it is missing or holds something else.
  Vector<std::string> textAttribute(const std::string& path, std::string_view name);

 private:
  /// A dataset whose chunks are still to be unpacked into `data`.
  struct Unpacking {
    std::string path;
    ArrayType array;
    Filters filters;
    Chunks chunks;
    Tensor data;
  };

  void visit(const std::string& path, Address address, Vector<Address>& ancestors);
  const Header& datasetAt(const std::string& path) const;
  ArrayType typeOf(const std::string& path);
  /// A dataset's elements, row-major and decoded.
  Tensor readBytes(const std::string& path, const ArrayType& array);
  Tensor takeStored(Bytes stored, const ArrayType& array) const;
  void unpack(const Unpacking& dataset, const Chunk& chunk);
  void countDecoded(uint64_t bytes);

  Tensor bytes_;
  ReadLimits limits_;
  Image image_;
  std::map<std::string, Header> objects_;
  Vector<Dataset> datasets_;
  std::list<Unpacking> unpackings_;
  uint64_t decodedBytes_ = 0;
};

}  // namespace reflexarc::hdf5
