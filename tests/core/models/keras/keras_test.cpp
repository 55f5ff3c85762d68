#include <gtest/gtest.h>

#include <random>

#include "io/crc.h"
#include "io/hdf5/file.h"
#include "io/json.h"
#include "io/zip.h"
#include "models/import_files.h"
#include "models/keras/hdf5_weights.h"
#include "models/keras/importer.h"
#include "models/keras/translate.h"

namespace reflexarc::keras {
namespace {

const std::filesystem::path kFixtures = "tests/fixtures";

std::string gunzipped(const std::string& file) {
  Collector collector;
  Tensor content;
  StorageReader storage(collector, kUnknown, content);
  const std::unique_ptr<Reader> gzip = makeGzipReader(collector, storage);
  gzip->feed(asBytes(file));
  gzip->finish();
  return std::string(asText(content.bytes()));
}

models::Import::FileFinder fixturesBeside(const std::string& path) {
  return [find = models::filesBeside(kFixtures / path)](const std::string& name) {
    return name.ends_with(".gz") ? gunzipped(find(name)) : find(name);
  };
}

std::string fixture(const std::string& path) { return fixturesBeside(path)(std::string(lastPart(path))); }

/// The keys, types and checksums of a file's weights.
std::string weightsIn(const std::string& path, size_t chunkSize) {
  const models::Import read(makeImporter, {.fileName = std::string(lastPart(path)), .isForWeights = true},
                            fixturesBeside(path), chunkSize);
  std::string text;
  for (const StoredTensor& entry : read.importer->takeWeights().tensors) {
    text += reflexarc::format("{} {} {} {}\n", entry.key, entry.type.text(), crc32(entry.tensor.bytes()),
                              join(entry.strings));
  }
  return text;
}

std::optional<ErrorCode> faultOf(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.code();
  }
  return std::nullopt;
}

std::optional<ErrorCode> faultIn(const std::string& file) {
  return faultOf([&] {
    models::Import(makeImporter, {.fileName = "first", .isForWeights = true},
                   [&](const std::string&) { return file; }, SIZE_MAX, {1 << 20});
  });
}

/// A count of random trials, which REFLEXARC_TRIALS multiplies.
int trials(int usual) {
  const char* factor = std::getenv("REFLEXARC_TRIALS");
  return usual * (factor != nullptr ? static_cast<int>(std::strtol(factor, nullptr, 10)) : 1);
}

TEST(Keras, NamesFollowClassesAsKerasHasThem) {
  EXPECT_EQ(snakeCase("PReLU"), "p_re_lu");
  EXPECT_EQ(snakeCase("Conv2DTranspose"), "conv2d_transpose");
  EXPECT_EQ(snakeCase("SimpleRNNCell"), "simple_rnn_cell");
  EXPECT_EQ(snakeCase("ConvLSTM2D"), "conv_lstm2d");
}

TEST(Keras, WeightsDoNotDependOnTheChunks) {
  for (const char* path :
       {"formats/flax/params.msgpack", "formats/flax/state.msgpack", "formats/hdf5/elements.h5.gz",
        "keras/tfjs/quantised.json.gz", "keras/keras3/policy.keras"}) {
    const std::string whole = weightsIn(path, SIZE_MAX);
    EXPECT_FALSE(whole.empty()) << path;
    EXPECT_EQ(weightsIn(path, 1), whole) << path;
  }
}

TEST(Keras, ACutFileIsTruncated) {
  for (const char* path :
       {"formats/flax/state.msgpack", "formats/hdf5/elements.h5.gz", "formats/hdf5/elements-latest.h5.gz"}) {
    const std::string file = fixture(path);
    for (size_t size = 1; size < file.size(); size += 1 + size / 50) {
      EXPECT_EQ(faultIn(file.substr(0, size)), ErrorCode::Truncated) << path << " at " << size;
    }
  }
}

TEST(Keras, AChangedChunkFailsItsChecksum) {
  for (const char* path : {"formats/hdf5/fletcher.h5.gz", "formats/hdf5/deflated.h5.gz"}) {
    std::string file = fixture(path);
    ASSERT_EQ(faultIn(file), std::nullopt);
    // It ends in its one chunk, and that in its checksum.
    file.back() ^= 1;
    EXPECT_EQ(faultIn(file), ErrorCode::Checksum) << path;
  }
}

TEST(Keras, DamagedHdf5GivesAnErrorOrReads) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the trials must repeat.
  for (const char* name :
       {"elements", "elements-latest", "chunks", "chunks-latest", "groups", "groups-latest"}) {
    const std::string file = fixture(reflexarc::format("formats/hdf5/{}.h5.gz", name));
    int refused = 0;
    for (int trial = 0; trial < trials(12); ++trial) {
      std::string damaged = file;
      // Most of a file is padding, so only bytes that say something are changed.
      for (int left = 12; left > 0;) {
        char& byte = damaged[random() % damaged.size()];
        if (byte == 0 || byte == '\xff') continue;
        byte = static_cast<char>(random() % 2 == 0 ? random() : byte + 1);
        --left;
      }
      refused += faultIn(damaged) ? 1 : 0;
    }
    EXPECT_GT(refused, 0) << name;
  }
}

/// Puts `replacement` in the place of the value that `countdown` reaches, of those that the importer may
/// read.
Json replaced(const Json& json, int64_t& countdown, const Json& replacement) {
  if (countdown-- == 0) return replacement;
  if (json.is(Json::Kind::List)) {
    Json::List items;
    for (const Json& item : json.asList()) items.push_back(replaced(item, countdown, replacement));
    return items;
  }
  if (!json.is(Json::Kind::Map)) return json;
  Json::Map entries;
  for (const auto& [key, value] : json.asMap()) {
    if (!key.ends_with("izer") && !key.ends_with("constraint"))
      entries.emplace_back(key, replaced(value, countdown, replacement));
  }
  return Json::map(std::move(entries));
}

TEST(Keras, AWrongConfigGivesAnErrorOrAModel) {
  const Json wrongValues =
      parseJson(R"([null, 0, -1, 3, 9, 1e18, -1e18, true, "same", [], [0], [-1, 7], [[]], {}])");
  std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed): the trials must repeat.
  for (const char* name : {"keras3/dense", "keras3/recurrent", "keras3/attention", "keras3/nested",
                           "keras2/windows", "keras2/functions", "keras2/nodes"}) {
    Collector collector;
    hdf5::File file(joinBytes({asBytes(fixture(reflexarc::format("keras/{}.h5.gz", name)))}), {});
    collectDatasets(file, collector, true);
    const WeightStore::Lists lists = listedWeights(file, collector.checkpoint);
    const auto translate = [&](const Json& config) {
      WeightStore weights(collector.checkpoint, WeightStore::Layout::Listed, lists);
      return translateModel(config, file.textAttribute("", "keras_version")[0], weights, {});
    };
    int64_t uncounted = -1;
    const Json config = replaced(parseJson(file.textAttribute("", "model_config")[0]), uncounted, {});
    EXPECT_FALSE(translate(config).graph->nodes.empty()) << name;
    for (int trial = 0; trial < trials(10); ++trial) {
      int64_t countdown = static_cast<int64_t>(random()) % -uncounted;
      const Json wrong = replaced(config, countdown, wrongValues.at(random() % wrongValues.asList().size()));
      EXPECT_NE(faultOf([&] { translate(wrong); }), ErrorCode::Truncated) << name;
    }
  }
}

}  // namespace
}  // namespace reflexarc::keras
