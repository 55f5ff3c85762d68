// Tensors that share memory. A view holds no elements: it is read from its base, and written back to it.
#include "models/torch/trace/tracer.h"

namespace reflexarc::torch {
namespace {

Cell& rootOf(Cell& tensor) {
  Cell* cell = &tensor;
  while (cell->content.is(Kind::View)) cell = cell->content.view->base;
  return *cell;
}

/// Works for any view: reading it from the elements' numbers tells where they belong.
Term scatterBack(const View& view, Term base, Term elements) {
  const Term places = view.read(range(0, base.count()).reshape(base.shape()));
  return base.flat().op("ScatterElements", {places.flat(), elements.flat()}).reshape(base.shape());
}

}  // namespace

Term Tracer::tryRead(Cell& tensor) {
  const Descent descent(*this);
  const Value& content = get(tensor);
  if (content.is(Kind::View)) {
    View& view = *content.view;
    const Term base = tryRead(*view.base);
    if (!base) return {};
    if (base != view.lastBase || !draft.sees(view.lastResult)) {
      view.lastResult = view.read(base);
      view.lastBase = base;
    }
    return view.lastResult;
  }
  for (const auto& [root, seen] : tensor.aliases) {
    const bool isLostToThis = root->content.is(Kind::Unknown) && tensor.isWritten;
    if (root->content.term != seen && !isLostToThis) return {};
  }
  return content.term;
}

void Tracer::write(Cell& tensor, Term elements) {
  const Descent descent(*this);
  if (tensor.content.is(Kind::View)) {
    const View& view = *tensor.content.view;
    const Term base = tryRead(*view.base);
    if (!base) refuse("a write to a tensor that is lost");
    return write(*view.base, view.write ? view.write(base, elements) : scatterBack(view, base, elements));
  }
  for (const Cell::Alias& alias : tensor.aliases) {
    set(*alias.root, unknown("a write to a tensor that may or may not share memory with another"));
  }
  set(tensor, elements);
}

Value Tracer::view(const Value& base, View::Read read, View::Write write, bool isContiguous) {
  if (!base.is(Kind::Tensor)) refuse("{} in place of a tensor", base.describe());
  Value content(Kind::View);
  content.view = &draft.arena.make<View>();
  *content.view = {base.cell, std::move(read), std::move(write), isContiguous && this->isContiguous(base), {},
                   {}};
  const Value tensor = held(Kind::Tensor, content);
  // Read now, so that the nodes stand where the code has them.
  termOf(tensor);
  return tensor;
}

bool Tracer::isContiguous(const Value& tensor) const {
  const View* view = tensor.is(Kind::Tensor) ? tensor.cell->content.view : nullptr;
  return view == nullptr || view->isContiguous;
}

void Tracer::mayAlias(const Value& tensor, Cell& other) {
  Cell& root = rootOf(other);
  Vector<Cell::Alias>& aliases = tensor.cell->aliases;
  const auto add = [&](Cell* cell) {
    draft.spend(1 + aliases.size());
    for (const Cell::Alias& known : aliases) {
      if (known.root == cell) return;
    }
    aliases.push_back({cell, cell->content.term});
  };
  add(&root);
  for (const Cell::Alias& alias : root.aliases) add(alias.root);
}

}  // namespace reflexarc::torch
