#include "models/lowering/operators/einsum.h"

#include <algorithm>

#include "graph/ops.h"

namespace reflexarc::models {
namespace {

// A letter labels an axis by its code. The axes of an ellipsis count -1, -2, ... from its end.
constexpr int64_t kEllipsis = 0;
constexpr int64_t kLastLetter = 'z';

struct Term {
  Value value;
  Dims labels;
};

[[noreturn]] void failEquation(std::string_view equation) {
  fail(ErrorCode::Format, "the equation \"{}\" does not fit its inputs", equation);
}

int64_t placeOf(const Dims& labels, int64_t label) {
  return std::find(labels.begin(), labels.end(), label) - labels.begin();
}

/// Those of `labels` that are, or are not, among `others`.
Dims filter(const Dims& labels, const Dims& others, bool among) {
  Dims kept;
  for (const int64_t label : labels) {
    if (containsDim(others, label) == among) kept.push_back(label);
  }
  return kept;
}

Dims placesOf(const Term& term, const Dims& labels) {
  Dims places;
  for (const int64_t label : labels) places.push_back(placeOf(term.labels, label));
  return places;
}

Shape sizesOf(const Term& term, const Dims& labels) {
  return pickDims(term.value.shape(), placesOf(term, labels));
}

/// The labels of each input, and last those of the output if `hasOutput` comes back true.
Vector<Dims> parse(std::string_view equation, bool& hasOutput) {
  Vector<Dims> terms(1);
  for (size_t at = 0; at < equation.size(); ++at) {
    const char letter = equation[at];
    const std::string_view rest = equation.substr(at);
    if (!hasOutput && (letter == ',' || rest.starts_with("->"))) {
      hasOutput = letter != ',';
      at += hasOutput ? 1 : 0;
      terms.emplace_back();
    } else if (rest.starts_with("...") && !containsDim(terms.back(), kEllipsis)) {
      terms.back().push_back(kEllipsis);
      at += 2;
    } else if ((letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z')) {
      terms.back().push_back(letter);
    } else if (letter != ' ') {
      failEquation(equation);
    }
  }
  return terms;
}

Dims expandEllipsis(const Dims& labels, int64_t rank) {
  const size_t at = placeOf(labels, kEllipsis);
  if (at == labels.size()) return labels;
  return joinDims(joinDims(subDims(labels, 0, at), dimRange(-rank, 0)), subDims(labels, at + 1));
}

void takeDiagonals(Term& term) {
  for (size_t axis = 0; axis < term.labels.size();) {
    const int64_t label = term.labels[axis];
    const size_t first = placeOf(term.labels, label);
    if (first == axis) {
      ++axis;
      continue;
    }
    const int64_t size = term.value.shape()[axis];
    if (term.value.shape()[first] != size) fail(ErrorCode::Shape, "{} has no diagonal", term.value.shape());
    const Value square = ops::moveAxis(ops::moveAxis(term.value, static_cast<int64_t>(axis), -1),
                                       static_cast<int64_t>(first), -1);
    term.value = ops::slice(ops::flatten(square, -2), -1, 0, size * size, size + 1);
    term.labels = joinDims(eraseDim(eraseDim(term.labels, axis), first), {label});
    axis = 0;
  }
}

void sumAllBut(Term& term, const Dims& kept) {
  term.value = ops::sum(term.value, placesOf(term, filter(term.labels, kept, false)));
  term.labels = filter(term.labels, kept, true);
}

/// [batch..., rows, columns], where the inner axes are first broadcast to the given sizes.
Value asMatrices(const Term& term, const Dims& batch, const Dims& rows, const Dims& columns,
                 const Shape& rowSizes, const Shape& columnSizes) {
  const Shape batchSizes = sizesOf(term, batch);
  const Value ordered = ops::permute(term.value, placesOf(term, joinDims(joinDims(batch, rows), columns)));
  const Value full = ops::broadcastTo(ordered, joinDims(joinDims(batchSizes, rowSizes), columnSizes));
  return ops::reshape(full, joinDims(batchSizes, {elementCount(rowSizes), elementCount(columnSizes)}));
}

Term contract(Term a, Term b, const Dims& needed) {
  sumAllBut(a, joinDims(needed, b.labels));
  sumAllBut(b, joinDims(needed, a.labels));
  const Dims shared = filter(a.labels, b.labels, true);
  const Dims batch = filter(shared, needed, true);
  const Dims inner = filter(shared, needed, false);
  const Dims rows = filter(a.labels, shared, false);
  const Dims columns = filter(b.labels, shared, false);
  const Shape innerSizes = broadcastShapes(sizesOf(a, inner), sizesOf(b, inner));
  const Shape rowSizes = sizesOf(a, rows);
  const Shape columnSizes = sizesOf(b, columns);
  const Value left = asMatrices(a, batch, rows, inner, rowSizes, innerSizes);
  const Value right = asMatrices(b, batch, inner, columns, innerSizes, columnSizes);
  const Value product = elementCount(innerSizes) == 1 ? left * right : ops::matmul(left, right);
  const Shape shape = joinDims(joinDims(subDims(product.shape(), 0, batch.size()), rowSizes), columnSizes);
  return {ops::reshape(product, shape), joinDims(joinDims(batch, rows), columns)};
}

}  // namespace

Value einsum(std::string_view equation, const Values& operands) {
  bool hasOutput = false;
  Vector<Dims> labels = parse(equation, hasOutput);
  if (labels.size() != operands.size() + (hasOutput ? 1 : 0)) failEquation(equation);

  Dims all;
  int64_t ellipsisRank = 0;
  for (size_t at = 0; at < operands.size(); ++at) {
    const int64_t rank = std::ssize(operands[at].shape()) - std::ssize(labels[at]) + 1;
    if (containsDim(labels[at], kEllipsis)) ellipsisRank = std::max(ellipsisRank, rank);
    labels[at] = expandEllipsis(labels[at], rank);
    if (labels[at].size() != operands[at].rank()) failEquation(equation);
    all = joinDims(all, labels[at]);
  }

  Dims output = expandEllipsis(hasOutput ? labels.back() : Dims{kEllipsis}, ellipsisRank);
  for (int64_t label = 1; label <= kLastLetter; ++label) {
    const auto uses = std::count(all.begin(), all.end(), label);
    if (std::count(output.begin(), output.end(), label) > (uses > 0 ? 1 : 0)) failEquation(equation);
    if (!hasOutput && uses == 1) output.push_back(label);
  }

  Term result;
  for (size_t at = 0; at < operands.size(); ++at) {
    all = subDims(all, labels[at].size());
    Term term{operands[at], labels[at]};
    takeDiagonals(term);
    result = at == 0 ? term : contract(result, term, joinDims(output, all));
  }
  sumAllBut(result, output);
  return ops::permute(result.value, placesOf(result, output));
}

}  // namespace reflexarc::models
