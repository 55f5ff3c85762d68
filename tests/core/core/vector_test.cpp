// Vector against std::vector, under the same seeded changes.
#include "core/vector.h"

#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "core/error.h"

namespace reflexarc {
namespace {

/// Counts its instances, and can be made to fail as it is copied.
struct Counted {
  static inline int alive = 0;
  static inline int copiesLeft = -1;

  Counted(int number = 0) : text(std::to_string(number)) { ++alive; }
  Counted(const Counted& other) : text(other.text) {
    if (copiesLeft-- == 0) throw std::bad_alloc();
    ++alive;
  }
  Counted(Counted&& other) noexcept : text(std::move(other.text)) { ++alive; }
  Counted& operator=(const Counted&) = default;
  Counted& operator=(Counted&&) = default;
  ~Counted() { --alive; }
  bool operator==(const Counted&) const = default;

  std::string text;
};

template <class T>
void followStandardVector(uint32_t seed) {
  std::mt19937 random(seed);
  const auto below = [&](size_t count) { return static_cast<size_t>(random() % count); };
  Vector<T> ours;
  std::vector<T> standard;
  for (int turn = 0; turn < 300; ++turn) {
    const size_t at = below(standard.size() + 1);
    const size_t count = below(standard.size() - at + 1);
    const size_t size = below(140);
    const auto item = static_cast<T>(static_cast<int>(below(100)));
    const auto change = [&, which = below(standard.empty() ? 5 : 10)](auto& items) {
      if (which == 0) items.push_back(item);
      if (which == 1) items.resize(size);
      if (which == 2) items.insert(items.begin() + at, size % 5, item);
      if (which == 3) items.reserve(size);
      if (which == 4) items = std::decay_t<decltype(items)>(size, item);
      if (which == 5) items.erase(items.begin() + at, items.begin() + at + count);
      if (which == 6) items.pop_back();
      // From an item of its own, which growing moves.
      if (which == 7) items.push_back(items.front());
      if (which == 8) items.resize(size, items.back());
      if (which == 9) items.insert(items.begin() + at, items.back());
    };
    change(ours);
    change(standard);
    const Vector<T> copy = ours;
    ASSERT_TRUE(std::equal(copy.begin(), copy.end(), standard.begin(), standard.end()))
        << seed << ", " << turn;
  }
}

TEST(Vector, FollowsTheStandardOne) {
  for (uint32_t seed = 0; seed < 10; ++seed) {
    followStandardVector<uint8_t>(seed);
    followStandardVector<int64_t>(seed);
    followStandardVector<Counted>(seed);
  }
  EXPECT_EQ(Counted::alive, 0);
}

TEST(Vector, TakesARangeOfItself) {
  Vector<std::string> words{"a", "b"};
  words.insert(words.begin() + 1, words.begin(), words.end());
  EXPECT_EQ(words, (Vector<std::string>{"a", "a", "b", "b"}));
}

TEST(Vector, TakesOverTheVectorOfAnItem) {
  struct Tree {
    Vector<Tree> children;
  };
  Tree root;
  root.children.emplace_back().children.resize(3);
  root.children = std::move(root.children[0].children);
  EXPECT_EQ(root.children.size(), 3U);
}

TEST(Vector, IsUnchangedByACopyThatFails) {
  const Vector<Counted> more{3, 4, 5};
  for (const size_t room : {2, 20}) {
    for (const size_t at : {0, 2}) {
      Vector<Counted> items{1, 2};
      items.reserve(room);
      Counted::copiesLeft = 2;
      EXPECT_THROW(items.insert(items.begin() + at, more.begin(), more.end()), std::bad_alloc);
      EXPECT_EQ(items, (Vector<Counted>{1, 2}));
      EXPECT_EQ(Counted::alive, 5);
    }
  }
}

TEST(Vector, RefusesWhatMemoryCannotHold) {
  Vector<int64_t> items{1};
  EXPECT_THROW(items.resize(SIZE_MAX), std::bad_alloc);
  EXPECT_THROW(items.reserve(size_t{1} << 29), std::bad_alloc);
  EXPECT_THROW(items.at(1), Error);
  EXPECT_EQ(items, Vector<int64_t>{1});
}

}  // namespace
}  // namespace reflexarc
