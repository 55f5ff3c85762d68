#pragma once

#include <memory>

#include "checkpoint/formats/collector.h"

// One push parser for each format. All fill a collector, which must outlive them.
namespace reflexarc {

std::unique_ptr<Reader> makeSafetensorsReader(Collector& collector);
/// The JSON index of a sharded model, and then its shards.
std::unique_ptr<Reader> makeShardIndexReader(Collector& collector);

/// `<prefix>.index`, and then its data files.
std::unique_ptr<Reader> makeTensorFlowReader(Collector& collector, std::string_view prefix);
/// The text file `checkpoint`, and then the checkpoint that it names.
std::unique_ptr<Reader> makeTensorFlowStateReader(Collector& collector);

/// An npy file, whose array goes under `key`.
std::unique_ptr<Reader> makeNpyReader(Collector& collector, std::string_view key);
/// The legacy format of `torch.save`, or a plain pickle that holds NumPy arrays.
std::unique_ptr<Reader> makePickleFileReader(Collector& collector);
/// A zip: from `torch.save`, TorchScript, `numpy.savez` or Stable-Baselines3.
std::unique_ptr<Reader> makeArchiveReader(Collector& collector);

/// Inflates a gzip file into `inner`, which must outlive it.
std::unique_ptr<Reader> makeGzipReader(Collector& collector, Reader& inner);

}  // namespace reflexarc
