#pragma once

#include "models/add_on/wire.h"

namespace reflexarc::models {

/// A fresh instance of an add-on, as its host offers it.
class AddOn : public Peer {
 public:
  /// Hands over the request that lies here, and gives the address of a ReplyPlace in the add-on.
  virtual uintptr_t serve(uintptr_t address, size_t size) = 0;
};

/// Stands in for the importer inside an add-on, which shares the budget.
std::unique_ptr<Importer> makeAddOnImporter(std::unique_ptr<AddOn> addOn, ReadBudget& budget,
                                            ImportRequest request);

/// Lets the add-on replace the operators that it knows with common ones.
void expandInAddOn(AddOn& addOn, Model& model);

}  // namespace reflexarc::models
