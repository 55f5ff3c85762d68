#include "io/sha2.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace reflexarc {
namespace {

// The fractions of the cube and square roots of the first primes. SHA-256 takes their upper halves.
constexpr uint64_t kCubeRoots[80] = {
    0x428a2f98d728ae22, 0x7137449123ef65cd, 0xb5c0fbcfec4d3b2f, 0xe9b5dba58189dbbc, 0x3956c25bf348b538,
    0x59f111f1b605d019, 0x923f82a4af194f9b, 0xab1c5ed5da6d8118, 0xd807aa98a3030242, 0x12835b0145706fbe,
    0x243185be4ee4b28c, 0x550c7dc3d5ffb4e2, 0x72be5d74f27b896f, 0x80deb1fe3b1696b1, 0x9bdc06a725c71235,
    0xc19bf174cf692694, 0xe49b69c19ef14ad2, 0xefbe4786384f25e3, 0x0fc19dc68b8cd5b5, 0x240ca1cc77ac9c65,
    0x2de92c6f592b0275, 0x4a7484aa6ea6e483, 0x5cb0a9dcbd41fbd4, 0x76f988da831153b5, 0x983e5152ee66dfab,
    0xa831c66d2db43210, 0xb00327c898fb213f, 0xbf597fc7beef0ee4, 0xc6e00bf33da88fc2, 0xd5a79147930aa725,
    0x06ca6351e003826f, 0x142929670a0e6e70, 0x27b70a8546d22ffc, 0x2e1b21385c26c926, 0x4d2c6dfc5ac42aed,
    0x53380d139d95b3df, 0x650a73548baf63de, 0x766a0abb3c77b2a8, 0x81c2c92e47edaee6, 0x92722c851482353b,
    0xa2bfe8a14cf10364, 0xa81a664bbc423001, 0xc24b8b70d0f89791, 0xc76c51a30654be30, 0xd192e819d6ef5218,
    0xd69906245565a910, 0xf40e35855771202a, 0x106aa07032bbd1b8, 0x19a4c116b8d2d0c8, 0x1e376c085141ab53,
    0x2748774cdf8eeb99, 0x34b0bcb5e19b48a8, 0x391c0cb3c5c95a63, 0x4ed8aa4ae3418acb, 0x5b9cca4f7763e373,
    0x682e6ff3d6b2b8a3, 0x748f82ee5defb2fc, 0x78a5636f43172f60, 0x84c87814a1f0ab72, 0x8cc702081a6439ec,
    0x90befffa23631e28, 0xa4506cebde82bde9, 0xbef9a3f7b2c67915, 0xc67178f2e372532b, 0xca273eceea26619c,
    0xd186b8c721c0c207, 0xeada7dd6cde0eb1e, 0xf57d4f7fee6ed178, 0x06f067aa72176fba, 0x0a637dc5a2c898a6,
    0x113f9804bef90dae, 0x1b710b35131c471b, 0x28db77f523047d84, 0x32caab7b40c72493, 0x3c9ebe0a15c9bebc,
    0x431d67c49c100d4c, 0x4cc5d4becb3e42b6, 0x597f299cfc657e2a, 0x5fcb6fab3ad6faec, 0x6c44198c4a475817};
constexpr uint64_t kSquareRoots[16] = {
    0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b, 0xa54ff53a5f1d36f1,
    0x510e527fade682d1, 0x9b05688c2b3e6c1f, 0x1f83d9abfb41bd6b, 0x5be0cd19137e2179,
    0xcbbb9d5dc1059ed8, 0x629a292a367cd507, 0x9159015a3070dd17, 0x152fecd8f70e5939,
    0x67332667ffc00b31, 0x8eb44a8768581511, 0xdb0c2e0d64f98fa7, 0x47b5481dbefa4fa4};

template <class Word>
void compressBlock(uint64_t* state, const uint8_t* block) {
  constexpr bool kWide = sizeof(Word) == 8;
  constexpr size_t kRounds = kWide ? 80 : 64;
  constexpr auto kTurns = kWide ? std::array{1, 8, 7, 19, 61, 6, 28, 34, 39, 14, 18, 41}
                                : std::array{7, 18, 3, 17, 19, 10, 2, 13, 22, 6, 11, 25};
  const auto mix = [&](Word x, size_t at) {
    const Word last = at < 6 ? x >> kTurns[at + 2] : std::rotr(x, kTurns[at + 2]);
    return std::rotr(x, kTurns[at]) ^ std::rotr(x, kTurns[at + 1]) ^ last;
  };

  Word words[kRounds];
#pragma GCC unroll 1
  for (size_t i = 0; i < 16; ++i) {
    words[i] = 0;
    for (size_t byte = 0; byte < sizeof(Word); ++byte) words[i] = words[i] << 8 | *block++;
  }
#pragma GCC unroll 1
  for (size_t i = 16; i < kRounds; ++i) {
    words[i] = words[i - 16] + mix(words[i - 15], 0) + words[i - 7] + mix(words[i - 2], 3);
  }
  std::array<Word, 8> working;
  for (size_t i = 0; i < 8; ++i) working[i] = static_cast<Word>(state[i]);
  for (size_t i = 0; i < kRounds; ++i) {
    const auto [a, b, c, d, e, f, g, h] = working;
    const auto constant = static_cast<Word>(kCubeRoots[i] >> (kWide ? 0 : 32));
    const Word sum = h + mix(e, 9) + (g ^ (e & (f ^ g))) + constant + words[i];
    working = {sum + mix(a, 6) + ((a & b) | (c & (a | b))), a, b, c, d + sum, e, f, g};
  }
  for (size_t i = 0; i < 8; ++i) state[i] += working[i];
}

}  // namespace

[[gnu::cold]] Sha2::Sha2(size_t bits) : bits_(bits) {
  for (size_t i = 0; i < 8; ++i) state_[i] = kSquareRoots[bits == 384 ? i + 8 : i] >> (bits == 256 ? 32 : 0);
}

[[gnu::noinline]] void Sha2::compress(const uint8_t* block) {
  if (bits_ == 256) return compressBlock<uint32_t>(state_, block);
  compressBlock<uint64_t>(state_, block);
}

[[gnu::noinline]] void Sha2::update(std::span<const uint8_t> bytes) {
  const size_t blockBytes = 16 * wordBytes();
  while (!bytes.empty()) {
    const size_t held = length_ & (blockBytes - 1);
    const size_t count = std::min(blockBytes - held, bytes.size());
    if (count < blockBytes) std::memcpy(block_ + held, bytes.data(), count);
    if (held + count == blockBytes) compress(held == 0 ? bytes.data() : block_);
    length_ += count;
    bytes = bytes.subspan(count);
  }
}

[[gnu::cold]] std::string Sha2::finish() {
  const size_t width = wordBytes();
  uint8_t tail[256] = {0x80};
  size_t size = 1 + 2 * width;
  while ((length_ + size) % (16 * width) != 0) ++size;
  for (size_t byte = 0; byte < 8; ++byte)
    tail[size - 1 - byte] = static_cast<uint8_t>(length_ * 8 >> 8 * byte);
  update({tail, size});
  std::string digest(bits_ / 8, 0);
  for (size_t at = 0; at < digest.size(); ++at) {
    digest[at] = static_cast<char>(state_[at / width] >> 8 * (width - 1 - at % width));
  }
  return digest;
}

}  // namespace reflexarc
