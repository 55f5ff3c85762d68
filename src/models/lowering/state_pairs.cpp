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

}  // namespace

StateGuess guessState(const ModelGraph& graph, const Dims& inputs, const Dims& outputs) {
  StateGuess guess;
  // Pairing compares everything with everything.
  constexpr uint64_t kMaxComparisons = 100'000;
  if (uint64_t{inputs.size()} * outputs.size() > kMaxComparisons) return guess;
  Dims pairedInputs;
  Dims pairedOutputs;
  Names outputStems;
  for (const int64_t output : outputs)
    outputStems.push_back(partsOf(graph.outputs[output].publicName()).stem);
  bool hasStateNames = false;
  for (const int64_t input : inputs)
    hasStateNames |= partsOf(graph.inputs[input].publicName()).soundsLikeState;

  // First by equal names; then an input that is named as state takes whatever output fits.
  for (const bool byName : {true, false}) {
    for (const int64_t input : inputs) {
      const std::string name = graph.inputs[input].publicName();
      const NameParts parts = partsOf(name);
      if (containsDim(pairedInputs, input) || (byName ? parts.stem.empty() : !parts.soundsLikeState))
        continue;
      // `audio_in` and `audio_out` are the data, if nothing else is.
      const bool isData = !parts.soundsLikeState &&
                          (input == inputs[0] && (hasStateNames || inputs.size() <= outputs.size()));
      if (isData) continue;
      Dims candidates;
      Names names;
      for (size_t at = 0; at < outputs.size(); ++at) {
        const ValueInfo& output = graph.outputs[outputs[at]];
        if (!fits(graph.inputs[input], output) || (byName && outputStems[at] != parts.stem)) continue;
        if (!containsDim(pairedOutputs, outputs[at])) candidates.push_back(outputs[at]);
        if (!containsDim(pairedOutputs, outputs[at])) names.push_back(output.publicName());
      }
      if (candidates.empty() || pairedOutputs.size() + 1 == outputs.size()) continue;
      if (candidates.size() > 1) guess.doubts.push_back(format("{}: {}", name, join(names, " or ")));
      guess.pairs.push_back({static_cast<size_t>(input), static_cast<size_t>(candidates[0])});
      pairedInputs.push_back(input);
      pairedOutputs.push_back(candidates[0]);
    }
  }
  return guess;
}

}  // namespace reflexarc::models
