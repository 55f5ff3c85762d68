#pragma once

#include "models/tensorflow/item.h"

// A list is one tensor with a leading axis, and the writes that it is still owed.
namespace reflexarc::tensorflow {

/// Its tensor after those writes. Operators ask `Translation::elementsOf`, which notes the read.
Term applyWrites(const Item& list);

/// Appends the indices of a list's writes and their elements, each stacked.
void logWrites(const Item& list, Terms& outputs);

/// The list after a loop whose trips each gave `logWrites`. `elements` are those from before the loop.
Item afterLoggedWrites(const Term& elements, Item list, const Term& indices, const Term& written);

}  // namespace reflexarc::tensorflow
