#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <sstream>

#include "api/file_names.h"
#include "checkpoint/formats/writers.h"
#include "core/random.h"
#include "formats/feed_files.h"
#include "io/crc.h"
#include "io/json.h"

namespace reflexarc {
namespace {

using namespace std::string_literals;
using Files = std::map<std::string, std::string>;

std::string readFixture(const std::string& path) {
  std::ifstream file("tests/fixtures/" + path, std::ios::binary);
  if (!file) fail(ErrorCode::Fetch, "no fixture {}", path);
  std::stringstream content;
  content << file.rdbuf();
  return content.str();
}

std::string hexOf(std::string_view bytes) {
  std::string hex;
  for (const uint8_t byte : asBytes(bytes))
    hex += {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
  return hex;
}

std::string sha(size_t bits, std::string_view bytes) {
  Sha2 hash(bits);
  hash.update(asBytes(bytes));
  return hexOf(hash.finish());
}

/// In the form of expected.json.
Files describe(const StoredCheckpoint& checkpoint) {
  Files described;
  for (const StoredTensor& entry : checkpoint.tensors) {
    std::string bytes(entry.tensor ? asText(entry.tensor.bytes()) : "");
    for (const std::string& item : entry.strings) bytes += item + '\0';
    described[entry.key] = entry.type.text() + " " + sha(256, bytes).substr(0, 16);
  }
  return described;
}

size_t wholeFile() { return SIZE_MAX; }

StoredCheckpoint read(const std::string& name, const FileFinder& find, const Chunker& chunker = wholeFile,
                      DownloadOptions options = {}, bool tellsSize = false) {
  Download download(name, std::move(options));
  feedFiles(download, name, find, chunker, tellsSize);
  return download.takeCheckpoint();
}

StoredCheckpoint readBytes(const std::string& bytes, DownloadOptions options = {}) {
  return read(
      "file", [&](const std::string&) { return bytes; }, wholeFile, std::move(options));
}

/// `code: message`, or `accepted`.
std::string outcome(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return errorCodeName(error.code()) + ": "s + error.message();
  }
  return "accepted";
}

std::string outcomeOf(const std::string& bytes, DownloadOptions options = {}) {
  return outcome([&] { readBytes(bytes, options); });
}

#define EXPECT_STARTS(text, prefix) EXPECT_EQ((text).substr(0, std::string(prefix).size()), prefix)

struct Fixture {
  std::string folder;
  std::string name;
  Files expected{};

  FileFinder finder() const {
    return
        [folder = folder](const std::string& file) { return readFixture("formats/" + folder + "/" + file); };
  }

  Files files() const {
    Files all;
    read(name, [&](const std::string& file) { return all[file] = finder()(file); });
    return all;
  }
};

Vector<Fixture> readableFixtures() {
  Vector<Fixture> fixtures;
  for (const char* folder : {"torch", "numpy", "safetensors", "tensorflow"}) {
    const Json listed = parseJson(readFixture(format("formats/{}/expected.json", folder)));
    for (const auto& [name, tensors] : listed.asMap()) {
      if (!tensors.is(Json::Kind::Map)) continue;
      fixtures.push_back({folder, name});
      for (const auto& [key, text] : tensors.asMap()) fixtures.back().expected[key] = text.asString();
    }
  }
  return fixtures;
}

TEST(Readers, GiveTheFrameworksValuesInChunksOfAnySize) {
  Random random(1);
  const Chunker chunkers[] = {wholeFile, [] { return 1; }, [&] { return 1 + random.bits() % 7; },
                              [&] { return 1 + random.bits() % 300; }};
  const Vector<Fixture> fixtures = readableFixtures();
  ASSERT_GT(fixtures.size(), 30U);
  for (const Fixture& fixture : fixtures) {
    for (const Chunker& chunker : chunkers) {
      Files found;
      const bool tellsSize = random.bits() % 2 == 0;
      EXPECT_EQ(
          outcome([&] { found = describe(read(fixture.name, fixture.finder(), chunker, {}, tellsSize)); }),
          "accepted");
      EXPECT_EQ(found, fixture.expected) << fixture.name;
    }
  }
}

const Fixture kSmallFixtures[] = {
    {"torch", "bare.pt"},
    {"torch", "frozen.pt"},
    {"torch", "weights-legacy.pt"},
    {"numpy", "array.npy"},
    {"numpy", "array.npy.gz"},
    {"numpy", "objects.npz"},
    {"tensorflow", "slices.index"},
    {"tensorflow", "snappy.index"},
    {"safetensors", "model.safetensors.index.json"},
};

TEST(Readers, CallACutAtEveryOffsetTruncated) {
  for (const Fixture& fixture : kSmallFixtures) {
    const Files files = fixture.files();
    for (const auto& file : files) {
      const size_t end = file.second.size() - file.first.ends_with(".json");
      for (size_t size = 0; size < end; ++size) {
        const auto find = [&](const std::string& name) {
          return files.at(name).substr(0, name == file.first ? size : SIZE_MAX);
        };
        const std::string result = outcome([&] { read(fixture.name, find, wholeFile, {}, size % 2 == 0); });
        ASSERT_TRUE(result.starts_with("truncated: " + file.first)) << size << " bytes: " << result;
      }
    }
  }
}

TEST(Readers, NeverMisreadAFlippedBitWhereTheFormatHasChecksums) {
  Random random(2);
  for (const Fixture& fixture : {Fixture{"torch", "bare.pt"}, Fixture{"numpy", "deflated.npz"},
                                 Fixture{"numpy", "array.npy.gz"}, Fixture{"tensorflow", "dtypes.index"}}) {
    const Files files = fixture.files();
    const Files original = describe(read(fixture.name, fixture.finder()));
    size_t caught = 0;
    for (const auto& [name, content] : files) {
      for (size_t at = 0; at < content.size(); at += 1 + random.bits() % 4) {
        Files damaged = files;
        damaged[name][at] ^= static_cast<char>(1 << random.bits() % 8);
        caught += outcome([&] {
                    const auto find = [&](const std::string& file) { return damaged[file]; };
                    EXPECT_EQ(describe(read(fixture.name, find, wholeFile, {.limits = {1 << 20}})), original)
                        << fixture.name << " at " << at;
                  }).starts_with("checksum");
      }
    }
    EXPECT_GT(caught, 10U) << fixture.name;
  }
}

TEST(Readers, ListEveryUnsupportedFeature) {
  const auto failure = [](const Fixture& fixture) {
    return outcome([&] { read(fixture.name, fixture.finder()); });
  };
  const std::string torch = failure({"torch", "unsupported.pt"});
  for (const char* word : {"unsupported: ", "ComplexFloatStorage", "sparse", "float8_e5m2"}) {
    EXPECT_NE(torch.find(word), std::string::npos) << torch;
  }
  EXPECT_EQ(
      failure({"numpy", "unsupported.npz"}),
      R"(unsupported: unsupported.npz: not supported: NumPy dtype <c8 ("c"), NumPy dtype record ("r"))");
  EXPECT_STARTS(failure({"safetensors", "unsupported.safetensors"}), "unsupported");
  EXPECT_STARTS(failure({"tensorflow", "unsupported.index"}), "unsupported");
}

TEST(Readers, ListButDoNotKeepWhatTheFilterTurnsDown) {
  for (const Fixture& fixture : readableFixtures()) {
    const std::string wanted = fixture.expected.rbegin()->first;
    const KeyFilter keep = [&](const StoredTensor& entry, bool) { return entry.key == wanted; };
    const StoredCheckpoint checkpoint = read(fixture.name, fixture.finder(), wholeFile, {.keep = keep});
    EXPECT_EQ(checkpoint.tensors.size(), fixture.expected.size()) << fixture.name;
    EXPECT_EQ(describe(checkpoint)[wanted], fixture.expected.at(wanted)) << fixture.name;
    for (const StoredTensor& entry : checkpoint.tensors) {
      if (entry.key == wanted || entry.isBookkeeping) continue;
      EXPECT_TRUE(!entry.tensor && entry.strings.empty()) << fixture.name << ": " << entry.key;
    }
  }
}

TEST(TensorFlow, GivesTheObjectGraphAndUnescapedPaths) {
  const StoredCheckpoint checkpoint = read("checkpoint", Fixture{"tensorflow"}.finder());
  const auto child = [&](size_t node, const char* name) {
    for (const StoredNode::Child& edge : checkpoint.objectGraph.at(node).children) {
      if (edge.name == name) return edge.node;
    }
    return SIZE_MAX;
  };
  const size_t model = child(0, "model");
  const size_t kernel = child(child(child(model, "layers"), "0"), "kernel");
  EXPECT_EQ(child(model, "tied"), kernel);
  const std::string key = checkpoint.objectGraph.at(child(child(model, "named"), "a/b.c")).variableKey;
  EXPECT_EQ(key, "model/named/" + escapeTensorFlowName("a/b.c") + kVariableSuffix);
  EXPECT_EQ(checkpoint.find(key)->path, "model.named.a/b.c");
  const StoredNode::Slot slot = checkpoint.objectGraph.at(child(0, "optimizer")).slots.at(0);
  EXPECT_EQ(slot.variable, kernel);
  EXPECT_EQ(checkpoint.find(checkpoint.objectGraph[slot.node].variableKey)->path,
            "model.tied.OPTIMIZER_SLOT.optimizer.momentum");
  EXPECT_EQ(read("dtypes.index", Fixture{"tensorflow"}.finder()).find("scope/int8")->path, "scope.int8");
}

StoredCheckpoint readWritten(const WrittenFiles& files) {
  return read(files[0].name, [&](const std::string& name) {
    return std::string(asText(files[name == files[0].name ? 0 : 1].bytes.bytes()));
  });
}

TEST(Writers, WriteWhatTheReadersGiveBack) {
  const StoredCheckpoint plain = read("dtypes.safetensors", Fixture{"safetensors"}.finder());
  const StoredCheckpoint again = readWritten(writeSafetensors(plain));
  EXPECT_EQ(describe(again), describe(plain));
  EXPECT_EQ(again.metadata["format"].asString(), "pt");

  StoredCheckpoint many = read("dtypes.index", Fixture{"tensorflow"}.finder());
  for (int index = 0; index < 500; ++index)
    many.add(format("many/{}", index), Tensor::full(Dtype::Int32, {2}, index));
  EXPECT_EQ(describe(readWritten(writeTensorFlow(many))), describe(many));
  EXPECT_STARTS(outcome([&] { writeSafetensors(many); }), "unsupported");
}

std::string safetensors(const std::string& header, size_t dataBytes) {
  std::string file;
  putLittleEndian(file, header.size(), 8);
  return file + header + std::string(dataBytes, '\1');
}

TEST(BadFiles, SafetensorsHeadersAreChecked) {
  const auto entry = [](const char* key, const char* shape, const char* offsets) {
    return format(R"("{}":{"dtype":"F32","shape":{},"data_offsets":{}})", key, shape, offsets);
  };
  const auto result = [](const std::string& entries, size_t bytes) {
    return outcomeOf(safetensors('{' + entries + '}', bytes));
  };
  EXPECT_EQ(result(entry("a", "[2]", "[0,8]"), 8), "accepted");
  EXPECT_EQ(result("", 0), "accepted");
  EXPECT_STARTS(result(entry("a", "[2]", "[0,8]"), 9), "format");
  EXPECT_STARTS(result(entry("a", "[3]", "[0,8]"), 8), "format");
  EXPECT_STARTS(result(entry("a", "[-2]", "[8,0]"), 8), "format");
  EXPECT_STARTS(result(entry("a", "[2.5]", "[0,10]"), 10), "format");
  EXPECT_STARTS(result(entry("a", "[2]", "[0,8]") + ',' + entry("b", "[2]", "[4,12]"), 12), "format");
  EXPECT_STARTS(result(entry("a", "[1]", "[0,4]") + ',' + entry("a", "[1]", "[4,8]"), 8), "format");
  EXPECT_STARTS(result(entry("a", "[65536,65536]", "[0,17179869184]"), 8), "limit");
  EXPECT_STARTS(result(entry("a", "[4294967296,4294967296]", "[0,0]"), 0), "limit");
  EXPECT_STARTS(result(entry("a", "[1,1,1,1,1,1,1,1,1]", "[0,4]"), 4), "limit");
  EXPECT_STARTS(result("\"a\":" + std::string(1000, '['), 0), "limit");
  EXPECT_STARTS(result("\"a\":[", 0), "format");
  EXPECT_STARTS(outcomeOf("\xff\xff\xff\xff\xff\xff\xff\x7f{\"a\":1}"), "limit");
}

TEST(BadFiles, PicklesCannotLoopExplodeOrReachOutsideAStorage) {
  const std::string array = "cnumpy.core.numeric\n_frombuffer\n(C\1xcnumpy\ndtype\n\x8c\2u1\x85R)\x8c\1CtR";
  EXPECT_EQ(readBytes("\x80\4]q\0(h\0"s + array + "e.").tensors.at(0).key, "1");
  EXPECT_STARTS(outcomeOf("\x80\4" + array + std::string(100000, '\x85') + '.'), "limit");
  std::string doubling;
  for (int level = 0; level < 60; ++level) doubling += "2\x86";
  EXPECT_EQ(outcomeOf("\x80\4]" + doubling + '.'), "accepted");
  EXPECT_STARTS(outcomeOf("\x80\4\x8e\xff\xff\xff\xff\xff\xff\xff\xff"), "limit");
  EXPECT_STARTS(outcomeOf("\x80\4(((((((R."), "format");

  // The offset and the shape of the first tensor.
  std::string legacy = readFixture("formats/torch/weights-legacy.pt");
  legacy[legacy.find("QK\0K\2"s) + 2] = 1;
  EXPECT_EQ(outcomeOf(legacy), R"(format: file: "log_std" reaches outside its storage of 2 elements)");
}

TEST(BadFiles, MaxBytesBoundsAFileAndWhatItInflatesTo) {
  const std::string zip = readFixture("formats/numpy/long.npz");
  EXPECT_STARTS(outcomeOf(zip, {.limits = {std::ssize(zip) - 1}}), "limit");
  EXPECT_STARTS(outcomeOf(zip, {.limits = {100'000}}), "limit");
  EXPECT_EQ(outcomeOf(zip, {.limits = {400'000}}), "accepted");
  const std::string plain = readFixture("formats/torch/views.pt");
  EXPECT_EQ(outcomeOf(plain, {.limits = {std::ssize(plain)}}), "accepted");
}

TEST(BadFiles, StandInsAndForeignFormatsAreNamed) {
  const std::pair<std::string, const char*> cases[] = {
      {"\n\n\n<!DOCTYPE html><html>", "HTML"},
      {"\xef\xbb\xbf<html lang=\"en\"><body>", "HTML"},
      {"<?xml version=\"1.0\"?><Error>", "XML"},
      {"version https://git-lfs.github.com/spec/v1\r\n", "Git LFS"},
      {"{\"error\": \"not found\"}", "weight_map"},
      {"Entry not found", "not an ONNX"},
  };
  for (const auto& [content, word] : cases) {
    const std::string result = outcomeOf(content);
    EXPECT_TRUE(result.starts_with("format: file: ") && result.find(word) != std::string::npos) << result;
  }
}

TEST(BadFiles, AFormatOfAnAddOnIsNamedWhereThereIsNone) {
  EXPECT_STARTS(outcomeOf("\x89HDF\r\n\x1a\n\0\0\0\0"s), "fetch: file: HDF5 files need an add-on");
}

TEST(Names, CompanionsStayInsideTheFolder) {
  EXPECT_EQ(checkedCompanionName("./a\\b//run 12:30.bin"), "a/b/run 12:30.bin");
  for (const std::string& name : {"../a"s, "a/../../b"s, "..\\a"s, "/etc/a"s, "//host/a"s, "https://host/a"s,
                                  "C:\\a"s, "C:a"s, ""s, "."s, ".. /a"s, ".\t./a"s, "a\0b"s}) {
    EXPECT_STARTS(outcome([&] { checkedCompanionName(name); }), "format") << name;
  }
}

TEST(Names, TheFileThatNamesOthersComesFirst) {
  using Names = Vector<std::string>;
  EXPECT_EQ(entryFilesAmong({"m.onnx.data", "._m.onnx", "M.ONNX"}, true), Names{"M.ONNX"});
  EXPECT_EQ(entryFilesAmong({"a.safetensors", "b.safetensors", "m.safetensors.index.json"}, true),
            Names{"m.safetensors.index.json"});
  EXPECT_EQ(entryFilesAmong({"checkpoint", "a.index", "a.data-00000-of-00001"}, true), Names{"a.index"});
  EXPECT_EQ(entryFilesAmong({"run/a.index", "run/b.index", "run/checkpoint"}, true), Names{"run/checkpoint"});
  EXPECT_STARTS(outcome([] { entryFilesAmong({"a.onnx", "b.onnx"}, true); }), "structure");
  EXPECT_EQ(entryFilesFor("model.ckpt-9"), (Names{"model.ckpt-9", "model.ckpt-9.index",
                                                  "model.ckpt-9/saved_model.pb", "model.ckpt-9/model.json"}));
  EXPECT_EQ(entryFilesFor("model.onnx"), Names{"model.onnx"});
}

TEST(TextFiles, AreReadAsEditorsSaveThem) {
  const auto wide = [](const std::string& text) {
    std::string bytes = "\xff\xfe";
    for (const char letter : text) bytes += {letter, '\0'};
    return bytes;
  };
  const std::string line = "model_checkpoint_path: \"objects\"";
  for (const std::string& text :
       {line, "\xef\xbb\xbf" + line + "\r\n", wide(line + "\r\n"),
        "# latest\n\n  model_checkpoint_path : 'objects'\n"s, "all_model_checkpoint_paths: \"old\"\r" + line,
        R"(model_checkpoint_path: "C:\\runs\\objects")"s,
        R"(model_checkpoint_path: "gs://bucket/\157bjects")"s, R"(model_checkpoint_path: ".\objects")"s}) {
    const auto find = [&](const std::string& name) {
      return name == "state" ? text : Fixture{"tensorflow"}.finder()(name);
    };
    EXPECT_EQ(outcome([&] { EXPECT_FALSE(read("state", find).objectGraph.empty()); }), "accepted") << text;
  }
}

TEST(Json, ParsesEscapesAndNumbers) {
  const Json value = parseJson(
      R"( {"a\u00e9\ud83d\ude42\n": [0.99, -1e-3, 2E+2, 9007199254740991, true, null, -Infinity]} )");
  const Json items = value["aé🙂\n"];
  EXPECT_EQ(items.at(0).asNumber(), 0.99);
  EXPECT_EQ(items.at(1).asNumber(), -0.001);
  EXPECT_EQ(items.at(2).asInteger(), 200);
  EXPECT_EQ(items.at(3).asInteger(), 9007199254740991);
  EXPECT_EQ(items.at(6).asNumber(), -INFINITY);
  for (const char* bad : {"[1,]", "{\"a\" 1}", "[1] 2", "\"\\x\" ", "[.5]"})
    EXPECT_STARTS(outcome([&] { parseJson(bad); }), "format") << bad;
}

TEST(Checksums, MatchThePublishedValues) {
  EXPECT_EQ(crc32(asBytes("123456789")), 0xcbf43926);
  EXPECT_EQ(crc32c(asBytes("123456789")), 0xe3069283);
  EXPECT_EQ(crc32c(asBytes(std::string(32, '\xff'))), 0x62a8ab43U);
  EXPECT_STARTS(sha(256, "abc"), "ba7816bf8f01cfea414140de5dae2223");
  EXPECT_STARTS(sha(384, "abc"), "cb00753f45a35e8bb5a03d699ac65007");
  EXPECT_STARTS(sha(512, "abc"), "ddaf35a193617abacc417349ae204131");
}

}  // namespace
}  // namespace reflexarc
