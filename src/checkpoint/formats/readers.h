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
/// A zip: from `torch.save`, TorchScript or `numpy.savez`.
std::unique_ptr<Reader> makeArchiveReader(Collector& collector);
/// Either format of `torch.save`.
std::unique_ptr<Reader> makeTorchSaveReader(Collector& collector);
/// Any zip. Its files go into `files` by their paths, as uint8 tensors.
std::unique_ptr<Reader> makeUnpacker(Collector& collector, std::map<std::string, Tensor>& files);

}  // namespace reflexarc
