#include "io/flatbuffers.h"

#include <gtest/gtest.h>

#include "core/error.h"

namespace reflexarc {
namespace {

// A table whose field 0 is the int32 7, field 1 is absent, and field 2 is the int16s 5 and -2.
const Vector<uint8_t> kTable = {
    16, 0, 0,  0,                              // the root
    10, 0, 12, 0, 4, 0, 0,   0,   8, 0, 0, 0,  // the vtable, and padding
    12, 0, 0,  0, 7, 0, 0,   0,   4, 0, 0, 0,  // the table
    2,  0, 0,  0, 5, 0, 254, 255,              // the vector
};

// The vector of "ab" and "c".
const Vector<uint8_t> kStrings = {2, 'a', 'b', 0, 1, 'c', 0, 2, 7, 4, 20, 20, 4, 40, 1};

std::optional<ErrorCode> codeOf(const std::function<void()>& read) {
  try {
    read();
  } catch (const Error& error) {
    return error.code();
  }
  return std::nullopt;
}

TEST(FlatBuffers, ReadsFieldsAndGivesDefaultsForAbsentOnes) {
  const FlatTable table = FlatTable::root(kTable);
  EXPECT_EQ(table.scalar<int32_t>(0, 1), 7);
  EXPECT_EQ(table.scalar<int32_t>(1, 1), 1);
  EXPECT_EQ(table.scalar<int32_t>(3, 9), 9);
  EXPECT_EQ(table.integers<int16_t>(2), (Dims{5, -2}));
  EXPECT_FALSE(table.table(1));
  EXPECT_TRUE(table.table(1).tables(0).empty());
}

TEST(FlatBuffers, EveryCutIsTruncated) {
  for (size_t size = 0; size < kTable.size(); ++size) {
    const Vector<uint8_t> cut(kTable.begin(), kTable.begin() + size);
    EXPECT_EQ(codeOf([&] { FlatTable::root(cut).integers<int16_t>(2); }), ErrorCode::Truncated) << size;
  }
}

TEST(FlatBuffers, AVtableBeforeTheFileIsMalformed) {
  Vector<uint8_t> damaged = kTable;
  damaged[16] = 17;
  EXPECT_EQ(codeOf([&] { FlatTable::root(damaged); }), ErrorCode::Format);
}

TEST(FlexBuffers, ReadsStringsAndStaysInsideADamagedBuffer) {
  EXPECT_EQ(flexStrings(kStrings), (Vector<std::string_view>{"ab", "c"}));
  for (size_t at = 0; at < kStrings.size(); ++at) {
    for (const uint8_t byte : {0, 9, 23, 43, 255}) {
      Vector<uint8_t> damaged = kStrings;
      damaged[at] = byte;
      EXPECT_EQ(codeOf([&] { flexStrings(damaged); }).value_or(ErrorCode::Format), ErrorCode::Format);
    }
  }
}

}  // namespace
}  // namespace reflexarc
