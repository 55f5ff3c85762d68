#include "models/lowering/state_pairs.h"

#include "io/scanning.h"
#include "models/lowering/ports.h"

namespace reflexarc::models {
namespace {

/// Words that tell the two ends of a pair apart.
constexpr std::string_view kEndWords =
    "in input inputs out output outputs next new prev previous past present old last updated initial init "
    "final n";
constexpr std::string_view kStateWords =
    "state states hidden cache memory mem h c h0 c0 hn cn hx cx hs cell carry context recurrent rnn lstm gru "
    "history";

struct NameParts {
  /// The words that both ends of a pair share.
  std::string stem;
  bool soundsLikeState = false;
};

/// Words end at a character that is no letter or digit, before a capital, and between letters and digits.
NameParts partsOf(std::string_view name) {
  NameParts parts;
  std::string word;
  const auto endWord = [&] {
    parts.soundsLikeState |= indexOfWord(kStateWords, word) >= 0;
    // h0 and hn, c0 and cn.
    if (word == "hn" || word == "cn") word = word.substr(0, 1) + '0';
    if (indexOfWord(kEndWords, word) < 0) parts.stem += word;
    word.clear();
  };
  char previous = 0;
  for (const char letter : name) {
    const auto isDigit = [](char character) { return digitValue(character) < 10; };
    const char lower = lowerCase(letter);
    const bool isInWord = isDigit(letter) || (lower >= 'a' && lower <= 'z');
    const bool startsWord =
        (lower != letter && lowerCase(previous) == previous) || isDigit(letter) != isDigit(previous);
    if (!isInWord || startsWord) endWord();
    if (isInWord) word += lower;
    previous = letter;
  }
  endWord();
  return parts;
}

bool fits(const ValueInfo& input, const ValueInfo& output) {
  return input.hasShape && recordedType(input).dtype == recordedType(output).dtype &&
         (!output.hasShape || compatible(input.shape, output.shape));
}

/// Pairs inputs with outputs, by ever weaker evidence.
class Pairing {
 public:
  Pairing(const ModelGraph& graph, const Dims& inputs, const Dims& outputs)
      : graph_(graph), inputs_(inputs), outputs_(outputs) {
    for (const int64_t output : outputs) outputNames_.push_back(partsOf(graph.outputs[output].publicName()));
  }

  StateGuess run() {
    for (const Evidence evidence : {Evidence::SameName, Evidence::NamedAsState, Evidence::ShapeAlone}) {
      if (evidence == Evidence::ShapeAlone && !guess_.pairs.empty()) break;
      for (const int64_t input : inputs_) {
        if (!containsDim(pairedInputs_, input)) pair(input, evidence);
      }
    }
    return guess_;
  }

 private:
  enum class Evidence : uint8_t { SameName, NamedAsState, ShapeAlone };

  void pair(int64_t place, Evidence evidence) {
    // Rows of numbers match by chance, as a mask does with the scores that it masks.
    constexpr size_t kTellingRank = 3;
    const ValueInfo& input = graph_.inputs[place];
    const NameParts name = partsOf(input.publicName());
    // The first input and output are the data, as `audio_in` and `audio_out` are, unless they are named as
    // state.
    if (!name.soundsLikeState && (evidence == Evidence::NamedAsState || place == inputs_[0])) return;
    if (pairedOutputs_.size() + 1 >= outputs_.size()) return;
    Dims candidates;
    Names names;
    for (size_t at = name.soundsLikeState ? 0 : 1; at < outputs_.size(); ++at) {
      const ValueInfo& output = graph_.outputs[outputs_[at]];
      if (!fits(input, output) || containsDim(pairedOutputs_, outputs_[at])) continue;
      if (evidence == Evidence::SameName && (name.stem.empty() || outputNames_[at].stem != name.stem))
        continue;
      candidates.push_back(outputs_[at]);
      names.push_back(output.publicName());
    }
    if (candidates.empty()) return;
    const bool isByChance = evidence == Evidence::ShapeAlone && input.shape.size() < kTellingRank;
    if (candidates.size() > 1 || isByChance)
      guess_.doubts.push_back(format("{}: {}", input.publicName(), join(names, " or ")));
    if (isByChance) return;
    guess_.pairs.push_back({static_cast<size_t>(place), static_cast<size_t>(candidates[0])});
    pairedInputs_.push_back(place);
    pairedOutputs_.push_back(candidates[0]);
  }

  const ModelGraph& graph_;
  const Dims& inputs_;
  const Dims& outputs_;
  Vector<NameParts> outputNames_;
  Dims pairedInputs_;
  Dims pairedOutputs_;
  StateGuess guess_;
};

}  // namespace

StateGuess guessState(const ModelGraph& graph, const Dims& inputs, const Dims& outputs) {
  // Pairing compares everything with everything.
  constexpr uint64_t kMaxComparisons = 100'000;
  if (uint64_t{inputs.size()} * outputs.size() > kMaxComparisons) return {};
  return Pairing(graph, inputs, outputs).run();
}

}  // namespace reflexarc::models
