#include "models/tflite/schema.h"

#include <algorithm>

#include "core/error.h"

namespace reflexarc::tflite {
namespace {

constexpr int64_t kFourBitType = 17;

void checkNumber(int64_t number, size_t count, const char* what) {
  if (number < 0 || number >= static_cast<int64_t>(count)) {
    fail(ErrorCode::Format, "there is no {} {}, but only {}", what, number, count);
  }
}

class Parser {
 public:
  explicit Parser(Bytes file) : root_(FlatTable::root(file)), bytesLeft_(uint64_t{file.size()} * kMaxReuse) {}

  LiteModel parse() {
    for (const FlatTable& buffer : tables(root_, 4)) {
      // Large files keep their data behind the FlatBuffer.
      const auto offset = buffer.scalar<uint64_t>(1);
      buffers_.push_back(offset > 1 ? buffer.range(offset, buffer.scalar<uint64_t>(2)) : buffer.elements(0));
    }
    codes_ = tables(root_, 1);
    for (const FlatTable& code : codes_) code.text(1);
    LiteModel model{text(root_, 3)};
    for (const FlatTable& subgraph : tables(root_, 2)) model.subgraphs.push_back(parseSubgraph(subgraph));
    if (model.subgraphs.empty()) fail(ErrorCode::Format, "the model has no graph");
    for (const FlatTable& signature : tables(root_, 7)) {
      const size_t subgraph = signature.scalar<uint32_t>(4);
      checkNumber(static_cast<int64_t>(subgraph), model.subgraphs.size(), "subgraph");
      const size_t count = model.subgraphs[subgraph].tensors.size();
      model.signatures.push_back(
          {text(signature, 2), subgraph, parsePorts(signature, 0, count), parsePorts(signature, 1, count)});
    }
    return model;
  }

 private:
  /// Many offsets may lead to the same bytes, and so to far more than the file holds.
  static constexpr uint64_t kMaxReuse = 8;

  void spend(size_t bytes) {
    if (bytes > bytesLeft_) fail(ErrorCode::Limit, "the file refers to its own parts too often");
    bytesLeft_ -= bytes;
  }

  Vector<FlatTable> tables(const FlatTable& table, size_t field) {
    constexpr size_t kSmallestTable = 16;
    spend(table.elements(field, 4).size() / 4 * kSmallestTable);
    return table.tables(field);
  }

  std::string text(const FlatTable& table, size_t field) {
    spend(table.text(field).size());
    return std::string(table.text(field));
  }

  template <class T = int32_t>
  Dims integers(const FlatTable& table, size_t field) {
    spend(table.elements(field, sizeof(T)).size());
    return table.integers<T>(field);
  }

  Dims tensorNumbers(const FlatTable& table, size_t field, size_t count, bool mayBeAbsent) {
    Dims numbers = integers(table, field);
    for (const int64_t number : numbers) {
      if (number != kNoTensor || !mayBeAbsent) checkNumber(number, count, "tensor");
    }
    return numbers;
  }

  Vector<Port> parsePorts(const FlatTable& signature, size_t field, size_t count) {
    Vector<Port> ports;
    for (const FlatTable& port : tables(signature, field)) {
      ports.push_back({text(port, 0), port.scalar<uint32_t>(1)});
      checkNumber(ports.back().tensor, count, "tensor");
    }
    return ports;
  }

  Quantization parseQuantization(const FlatTable& table, const TensorInfo& tensor) {
    Quantization quantization{.zeroPoints = integers<int64_t>(table, 3), .axis = table.scalar<int32_t>(6)};
    for (const int64_t bits : integers<uint32_t>(table, 2)) {
      quantization.scales.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
    }
    const size_t count = quantization.scales.size();
    const std::optional<Dtype> dtype = tensorflow::storedDtype(tensor.dataType);
    if (count == 0 || !dtype || !isInteger(*dtype)) return {};
    quantization.zeroPoints.resize(count, quantization.zeroPoints.empty() ? 0 : quantization.zeroPoints[0]);
    // Old converters gave a bias the axis of its weights.
    if (count == 1 || tensor.shape.size() == 1) quantization.axis = 0;
    const int64_t axis = quantization.axis;
    if (count > 1 &&
        (axis < 0 || axis >= std::ssize(tensor.shape) || tensor.shape[axis] != static_cast<int64_t>(count))) {
      fail(ErrorCode::Format, "\"{}\" is {}, but has {} scales for axis {}", tensor.name, tensor.shape, count,
           axis);
    }
    return quantization;
  }

  TensorInfo parseTensor(const FlatTable& table) {
    const auto type = table.scalar<uint8_t>(1);
    TensorInfo tensor{text(table, 3), dataTypeFrom(type), type == kFourBitType, integers(table, 0),
                      integers(table, 7)};
    checkRank(tensor.shape);
    if (tensor.signature.size() != tensor.shape.size()) tensor.signature = tensor.shape;
    for (int64_t& size : tensor.signature) size = std::max(size, kUnknown);
    if (const auto buffer = table.scalar<uint32_t>(2); buffer != 0) {
      checkNumber(buffer, buffers_.size(), "buffer");
      tensor.data = buffers_[buffer];
    }
    tensor.quantization = parseQuantization(table.table(4), tensor);
    tensor.isVariable = table.flag(5);
    tensor.sparsity = table.table(6);
    return tensor;
  }

  Operation parseOperation(const FlatTable& table, size_t tensorCount) {
    const auto index = table.scalar<uint32_t>(0);
    checkNumber(index, codes_.size(), "operator code");
    const FlatTable& code = codes_[index];
    // Codes above 127 came with a wider field, and their options with a second union.
    return {std::max<int64_t>(code.scalar<int8_t>(0), code.scalar<int32_t>(3)),
            code.text(1),
            tensorNumbers(table, 1, tensorCount, true),
            tensorNumbers(table, 2, tensorCount, false),
            table.table(4) ? table.table(4) : table.table(12),
            table.elements(5)};
  }

  Subgraph parseSubgraph(const FlatTable& table) {
    Subgraph subgraph;
    for (const FlatTable& tensor : tables(table, 0)) subgraph.tensors.push_back(parseTensor(tensor));
    const size_t count = subgraph.tensors.size();
    subgraph.inputs = tensorNumbers(table, 1, count, false);
    subgraph.outputs = tensorNumbers(table, 2, count, false);
    for (const FlatTable& operation : tables(table, 3))
      subgraph.operations.push_back(parseOperation(operation, count));
    return subgraph;
  }

  FlatTable root_;
  uint64_t bytesLeft_;
  Vector<Bytes> buffers_;
  Vector<FlatTable> codes_;
};

}  // namespace

LiteModel parseModel(Bytes file) { return Parser(file).parse(); }

int64_t dataTypeFrom(int64_t tensorType) {
  // Four bits are held as int8.
  static constexpr uint8_t kDataTypes[] = {1, 19, 3, 4, 9, 7, 10, 5, 8, 6, 2, 18, 23, 20, 21, 22, 17, 6, 14};
  return tensorType >= 0 && tensorType < std::ssize(kDataTypes) ? kDataTypes[tensorType] : 0;
}

}  // namespace reflexarc::tflite
