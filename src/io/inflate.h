#pragma once

#include <cstdint>
#include <span>

namespace reflexarc {

/// Decodes one DEFLATE stream (RFC 1951) from chunks of any size, and stops on its last byte.
class Inflater {
 public:
  /// Takes bytes off `input` and gives the next output, valid until the next call. That is empty once the
  /// input is used up or the stream has ended. Throws `format`.
  std::span<const uint8_t> inflate(std::span<const uint8_t>& input);
  bool hasEnded() const { return phase_ == Phase::Ended; }

 private:
  enum class Phase : uint8_t { Block, StoredSize, Stored, Counts, CodeLengths, Lengths, Symbols, Ended };

  /// Input that is taken but not decoded. A step works on a copy, and keeps it only if it had enough.
  struct Bits {
    uint64_t value = 0;
    int count = 0;

    uint32_t take(int width);
    void refill(std::span<const uint8_t>& input);
  };

  /// A canonical Huffman code, with a table for its short codes.
  class Code {
   public:
    void build(const uint8_t* lengths, size_t count);
    uint32_t decode(Bits& bits) const;

   private:
    static constexpr int kTableBits = 11;
    uint32_t lookUpLong(Bits bits) const;

    /// symbol * 16 + length, or zero.
    uint16_t table_[1 << kTableBits];
    uint16_t countOfLength_[16];
    uint16_t symbols_[288];
  };

  static constexpr size_t kHistory = 32768;
  static constexpr size_t kFull = 4 * kHistory;

  /// Each says whether it got anywhere.
  bool readHeader();
  bool copyStored(std::span<const uint8_t>& input);
  bool readSymbols(std::span<const uint8_t>& input);
  void startBlock(uint32_t header);
  void addLengths(uint32_t symbol, uint32_t repeats);
  void endBlock() { phase_ = isLastBlock_ ? Phase::Ended : Phase::Block; }

  Phase phase_ = Phase::Block;
  bool isLastBlock_ = false;
  Bits bits_;
  size_t storedLeft_ = 0;
  size_t literalCount_ = 0;
  size_t distanceCount_ = 0;
  size_t codeLengthCount_ = 0;
  size_t lengthsRead_ = 0;
  size_t written_ = 0;
  uint8_t lengths_[320] = {};
  Code literals_ = {};
  Code distances_ = {};
  /// With room for a longest match, copied in words, past kFull.
  uint8_t window_[kFull + 272] = {};
};

}  // namespace reflexarc
