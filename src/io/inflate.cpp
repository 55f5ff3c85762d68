#include "io/inflate.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"

namespace reflexarc {
namespace {

constexpr uint32_t kEndOfBlock = 256;

[[noreturn, gnu::noinline]] void failDamaged(const char* cause) {
  fail(ErrorCode::Format, "the compressed data is damaged: {}", cause);
}

}  // namespace

inline uint32_t Inflater::Bits::take(int width) {
  const auto taken = static_cast<uint32_t>(value) & ((1U << width) - 1);
  value >>= width;
  count -= width;
  return taken;
}

inline void Inflater::Bits::refill(std::span<const uint8_t>& input) {
  const size_t bytes = std::min<size_t>((63 - count) / 8, input.size());
  uint64_t word = 0;
  if (input.size() >= 8) {
    std::memcpy(&word, input.data(), 8);
    word &= (uint64_t{1} << 8 * bytes) - 1;
  } else {
    for (size_t at = 0; at < bytes; ++at) word |= uint64_t{input[at]} << 8 * at;
  }
  value |= word << count;
  count += static_cast<int>(8 * bytes);
  input = input.subspan(bytes);
}

[[gnu::cold, gnu::noinline]] void Inflater::Code::build(const uint8_t* lengths, size_t count) {
  std::memset(table_, 0, sizeof table_);
  uint32_t code = 0;
  size_t sorted = 0;
  for (uint32_t length = 1; length < 16; ++length, code *= 2) {
    countOfLength_[length] = 0;
    for (uint32_t symbol = 0; symbol < count; ++symbol) {
      if (lengths[symbol] != length) continue;
      if (code >> length != 0) failDamaged("it has too many codes");
      ++countOfLength_[length];
      symbols_[sorted++] = static_cast<uint16_t>(symbol);
      uint32_t slot = 0;
      for (uint32_t bit = 0; bit < length; ++bit) slot = slot * 2 + (code >> bit & 1);
      for (; length <= kTableBits && slot < std::size(table_); slot += 1U << length) {
        table_[slot] = static_cast<uint16_t>(symbol * 16 + length);
      }
      ++code;
    }
  }
}

[[gnu::cold, gnu::noinline]] uint32_t Inflater::Code::lookUpLong(Bits bits) const {
  uint32_t rank = 0;
  size_t passed = 0;
  for (uint32_t length = 1; length < 16; ++length) {
    rank = rank * 2 + bits.take(1);
    if (rank < countOfLength_[length]) return symbols_[passed + rank] * 16U + length;
    rank -= countOfLength_[length];
    passed += countOfLength_[length];
  }
  if (bits.count >= 0) failDamaged("it has an unknown code");
  // The input ran out, which taking 15 bits will show.
  return 15;
}

inline uint32_t Inflater::Code::decode(Bits& bits) const {
  uint32_t entry = table_[bits.value & (std::size(table_) - 1)];
  if (entry == 0) entry = lookUpLong(bits);
  bits.take(static_cast<int>(entry & 15));
  return entry >> 4;
}

[[gnu::cold]] void Inflater::startBlock(uint32_t header) {
  isLastBlock_ = (header & 1) != 0;
  if (header >> 1 == 3) failDamaged("it has an unknown kind of block");
  phase_ = header >> 1 == 0 ? Phase::StoredSize : Phase::Counts;
  if (header >> 1 != 1) return;
  std::memset(lengths_, 8, 288);
  std::memset(lengths_ + 144, 9, 112);
  std::memset(lengths_ + 256, 7, 24);
  std::memset(lengths_ + 288, 5, 32);
  literals_.build(lengths_, 288);
  distances_.build(lengths_ + 288, 32);
  phase_ = Phase::Symbols;
}

[[gnu::cold]] void Inflater::addLengths(uint32_t symbol, uint32_t repeats) {
  const size_t total = literalCount_ + distanceCount_;
  if (lengthsRead_ + repeats > total || (symbol == 16 && lengthsRead_ == 0)) failDamaged("a bad code table");
  const uint32_t length = symbol == 16 ? lengths_[lengthsRead_ - 1] : symbol * (symbol < 16);
  std::memset(lengths_ + lengthsRead_, static_cast<int>(length), repeats);
  lengthsRead_ += repeats;
  if (lengthsRead_ < total) return;
  literals_.build(lengths_, literalCount_);
  distances_.build(lengths_ + literalCount_, distanceCount_);
  phase_ = Phase::Symbols;
}

[[gnu::cold, gnu::noinline]] bool Inflater::readHeader() {
  static constexpr uint8_t kOrder[19] = {16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15};
  Bits bits = bits_;
  if (phase_ == Phase::Block) {
    if (bits.count < 3) return false;
    startBlock(bits.take(3));
  } else if (phase_ == Phase::StoredSize) {
    if (bits.count < 32) return false;
    bits.take(bits.count % 8);
    storedLeft_ = bits.take(16);
    if ((storedLeft_ ^ bits.take(16)) != 0xffff) failDamaged("a block has two sizes");
    phase_ = Phase::Stored;
  } else if (phase_ == Phase::Counts) {
    if (bits.count < 14) return false;
    literalCount_ = bits.take(5) + 257;
    distanceCount_ = bits.take(5) + 1;
    codeLengthCount_ = bits.take(4) + 4;
    lengthsRead_ = 0;
    std::memset(lengths_, 0, std::size(kOrder));
    phase_ = Phase::CodeLengths;
  } else if (phase_ == Phase::CodeLengths) {
    if (bits.count < 3) return false;
    lengths_[kOrder[lengthsRead_++]] = static_cast<uint8_t>(bits.take(3));
    if (lengthsRead_ == codeLengthCount_) {
      distances_.build(lengths_, std::size(kOrder));
      lengthsRead_ = 0;
      phase_ = Phase::Lengths;
    }
  } else {
    const uint32_t symbol = distances_.decode(bits);
    uint32_t repeats = 1;
    if (symbol >= 16)
      repeats = symbol == 18 ? 11 + bits.take(7) : 3 + bits.take(static_cast<int>(symbol) - 14);
    if (bits.count < 0) return false;
    addLengths(symbol, repeats);
  }
  bits_ = bits;
  return true;
}

bool Inflater::copyStored(std::span<const uint8_t>& input) {
  if (storedLeft_ == 0) {
    endBlock();
    return true;
  }
  size_t count = 1;
  if (bits_.count > 0) {
    window_[written_] = static_cast<uint8_t>(bits_.take(8));
  } else {
    if (input.empty()) return false;
    count = std::min({storedLeft_, input.size(), kFull - written_});
    std::memcpy(window_ + written_, input.data(), count);
    input = input.subspan(count);
  }
  written_ += count;
  storedLeft_ -= count;
  return true;
}

bool Inflater::readSymbols(std::span<const uint8_t>& input) {
  // Locals, because a store to the window could alias any member.
  std::span<const uint8_t> rest = input;
  Bits kept = bits_;
  size_t written = written_;
  bool hasInput = true;
  while (written < kFull) {
    if (kept.count < 15) kept.refill(rest);
    Bits bits = kept;
    const uint32_t symbol = literals_.decode(bits);
    hasInput = bits.count >= 0;
    if (!hasInput) break;
    if (symbol <= kEndOfBlock) {
      kept = bits;
      if (symbol == kEndOfBlock) {
        endBlock();
        break;
      }
      window_[written++] = static_cast<uint8_t>(symbol);
      continue;
    }

    const int used = kept.count - bits.count;
    kept.refill(rest);
    bits = kept;
    bits.take(used);
    const uint32_t lengthCode = symbol - 257;
    uint32_t length = lengthCode == 28 ? 258 : lengthCode + 3;
    if (lengthCode >= 8 && lengthCode < 28) {
      const int extra = static_cast<int>(lengthCode / 4) - 1;
      length = ((4 + lengthCode % 4) << extra) + 3 + bits.take(extra);
    }
    const uint32_t distanceCode = distances_.decode(bits);
    uint32_t distance = distanceCode + 1;
    if (distanceCode >= 4) {
      const int extra = static_cast<int>(distanceCode / 2) - 1;
      distance = ((2 + distanceCode % 2) << extra) + 1 + bits.take(extra);
    }
    hasInput = bits.count >= 0;
    if (!hasInput) break;
    if (lengthCode > 28 || distance > std::min(written, kHistory)) failDamaged("a match is out of range");
    kept = bits;

    uint8_t* const to = window_ + written;
    const uint8_t* const from = to - distance;
    if (distance >= 8) {
#pragma GCC unroll 1
      for (size_t at = 0; at < length; at += 8) std::memcpy(to + at, from + at, 8);
    } else {
#pragma GCC unroll 1
      for (size_t at = 0; at < length; ++at) to[at] = from[at];
    }
    written += length;
  }
  input = rest;
  bits_ = kept;
  written_ = written;
  return hasInput;
}

std::span<const uint8_t> Inflater::inflate(std::span<const uint8_t>& input) {
  if (written_ >= kFull) {
    std::memcpy(window_, window_ + written_ - kHistory, kHistory);
    written_ = kHistory;
  }
  const std::span<const uint8_t> whole = input;
  const size_t start = written_;
  bool hasInput = true;
  while (hasInput && written_ < kFull && !hasEnded()) {
    if (phase_ == Phase::Symbols) {
      hasInput = readSymbols(input);
    } else if (phase_ == Phase::Stored) {
      hasInput = copyStored(input);
    } else {
      bits_.refill(input);
      hasInput = readHeader();
    }
  }
  if (hasInput) {
    // Whole bytes that were taken ahead go back: they may lie past the end of the stream.
    const size_t taken = whole.size() - input.size();
    const size_t spare = std::min<size_t>(bits_.count / 8, taken);
    input = whole.subspan(taken - spare);
    bits_.count -= static_cast<int>(8 * spare);
    bits_.value &= (uint64_t{1} << bits_.count) - 1;
  }
  return {window_ + start, written_ - start};
}

}  // namespace reflexarc
