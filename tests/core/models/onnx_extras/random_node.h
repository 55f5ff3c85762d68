#pragma once

#include "io/bytes.h"
#include "io/scanning.h"
#include "models/onnx_extras/expand.h"
#include "models/onnx_extras/expansion.h"

namespace reflexarc::onnx_extras {

/// A model of one node that has an expansion, whose inputs and attributes `choices` decide. Attributes tend
/// to have the type that their names suggest and lists one length, so that many get past the first checks.
inline models::Model modelOfOneNode(Bytes choices) {
  const auto choose = [&](size_t count) {
    return static_cast<size_t>(littleEndian(takeUpTo(choices, 1)) % count);
  };
  const Expansions family = expansionFamilies()[choose(expansionFamilies().size())].expansions();
  const Expansion& expansion = family[choose(family.size())];

  constexpr int64_t kNumbers[] = {0, 1, 0, 1, 2, 2, 3, 4, -1, INT32_MAX, INT64_MAX, INT64_MIN};
  constexpr const char* kWords[] = {"LEAF",  "BRANCH_LEQ", "BRANCH_EQ",     "NONE", "LOGISTIC",
                                    "SUM",   "RBF",        "POLY",          "Relu", "Clip",
                                    "cubic", "reflection", "bidirectional", "L1"};
  const size_t usualLength = 1 + choose(4);
  AttributeList attributes;
  for (std::string_view names = expansion.attributes; !names.empty(); names = textAfter(names, " ")) {
    const std::string name(textBefore(names, " "));
    const std::string_view ending = lastPart(name, '_');
    if (choose(8) == 0 || ending == "tensor" || ending == "strings") continue;
    Dims integers(choose(8) == 0 ? choose(7) : usualLength);
    models::Names words;
    for (int64_t& integer : integers) {
      integer = kNumbers[choose(std::size(kNumbers))];
      words.emplace_back(kWords[choose(std::size(kWords))]);
    }
    if (indexOfWord("activation activations direction function metric mode modes norm transform type",
                    ending) >= 0) {
      attributes.emplace_back(name.c_str(), words);
    } else if (indexOfWord("a alpha b beta coefficients epsilon float floats gamma intercepts offset params "
                           "rho scale splits threshold value values vectors weights",
                           ending) >= 0) {
      attributes.emplace_back(name.c_str(), Vector<double>(integers.begin(), integers.end()));
    } else {
      attributes.emplace_back(name.c_str(), integers);
    }
  }

  ModelBuilder builder;
  const Ref x = builder.input({"x"});
  Refs inputs(choose(14), x);
  for (Ref& input : inputs) input = choose(8) == 0 ? Ref() : choose(4) == 0 ? builder.integers({3, -1}) : x;
  builder.output({"y"}, builder.opWithOutputs(1 + choose(3), expansion.type, inputs, attributes)[0]);
  models::Model model = builder.finish();
  model.graph->nodes.back().domain = expansion.domain;
  return model;
}

}  // namespace reflexarc::onnx_extras
