#pragma once

#include "io/zip.h"
#include "models/registry.h"

namespace reflexarc::models {

/// Reads a file until the registry knows its format. Most show it in their first bytes, a zip by the name of
/// some entry, and JSON only when it is whole. Whoever feeds it keeps the bytes, to give them to the
/// importer. That counts them again, so this has a budget of its own.
class FormatDetector : private ReadBudget, private ZipReader {
 public:
  /// `head` is the first kSniffBytes, and must be fed too. Throws for a file that is of no known kind.
  FormatDetector(const ReadBudget& budget, std::string head, const ImportRequest& request);

  void feed(Bytes chunk) override;
  void finish() override;

  /// Null until it is known. After `finish`, null means a zip of other files.
  const FileFormat* format() const { return format_; }
  using ReadBudget::effort;

 private:
  std::unique_ptr<Reader> open(const std::string& name, int64_t size) override;
  void decide();

  std::string head_;
  Container container_ = Container::Plain;
  Evidence evidence_;
  const FileFormat* format_ = nullptr;
  Names entries_;
  std::string text_;
};

}  // namespace reflexarc::models
