#pragma once

#include "checkpoint/formats/collector.h"
#include "io/hdf5/file.h"
#include "models/keras/weights.h"

namespace reflexarc::keras {

/// Gives the collector every dataset under its path. `isForModel` leaves out what no layer has: the
/// optimizer's state, and data that cannot be read. The values are whole once the file has done its `work`.
void collectDatasets(hdf5::File& file, Collector& collector, bool isForModel);

/// What the attributes of an `.h5` model list as each layer's weights.
WeightStore::Lists listedWeights(hdf5::File& file, const StoredCheckpoint& stored);

}  // namespace reflexarc::keras
