#pragma once

#include "checkpoint/formats/collector.h"
#include "io/pickle.h"

namespace reflexarc {

/// Finds the tensors in a pickle, names them as a `state_dict` would, and joins them with their storages.
class PickledTensors {
 public:
  /// The bytes behind one or more PyTorch tensors, which a file holds apart from its pickle.
  struct Storage {
    int64_t itemBytes = 1;
    /// kUnknown until a pickle tells.
    int64_t bytes = kUnknown;
    bool isWanted = false;
    Tensor data;
  };

  explicit PickledTensors(Collector& collector) : collector_(collector) {}

  /// Learns the sizes of the pickle's storages, and keeps them under `folder` followed by their keys.
  void declareStorages(const Pickle& pickle, std::string_view folder);
  /// Adds an entry for each tensor. NumPy arrays get their values at once.
  void list(const Pickle& pickle, const std::string& rootPath = {});
  /// Gives the PyTorch tensors their values, once the storages have data.
  void finish();

  std::map<std::string, Storage> storages;
  /// TorchScript's source, by the name of its Python module. Only it tells parameters from other tensors.
  std::map<std::string, std::string> scriptSources;

 private:
  struct Pending {
    size_t entry = 0;
    Storage* storage = nullptr;
    StridedView view;
  };

  struct InlineStorage {
    /// Its root is the storage's persistent id.
    std::unique_ptr<Pickle> id;
    Storage storage;
  };

  InlineStorage& readInline(const Pickled& call);
  void visit(const Pickled& object, const std::string& path, size_t depth);
  void visitCall(const Pickled& call, const std::string& path, size_t depth);
  void visitItems(const Pickled& container, const std::string& path, size_t depth,
                  const Pickled* skipped = nullptr);
  void visitScriptModule(const Pickled& module, const std::string& path, size_t depth);
  void addTorchTensor(const Pickled& function, const Pickled& arguments, const std::string& path,
                      size_t depth);
  void spend(size_t steps);

  Collector& collector_;
  std::string folder_;
  Vector<Pending> pending_;
  Vector<std::unique_ptr<InlineStorage>> inlined_;
  /// By the address of the call that loads it.
  std::map<uint64_t, size_t> inlineNumbers_;
  uint64_t stepsLeft_ = 0;
};

}  // namespace reflexarc
