// Operators that are a formula of others, written in TorchScript, which takes far less of the add-on than
// C++.
#include "models/torch/script/interpreter.h"

namespace reflexarc::torch {
namespace {

// Parameters have ATen's names and order. One that has a default takes it in place of None. Operators are
// called as methods where a parameter has their name.
constexpr const char* kSource = R"(
def log2(self):
  return self.log().div(0.6931471805599453)
def log10(self):
  return self.log().div(2.302585092994046)
def exp2(self):
  return self.mul(0.6931471805599453).exp()
def erfc(self):
  return self.erf().rsub(1)
def deg2rad(self):
  return self.mul(0.017453292519943295)
def rad2deg(self):
  return self.div(0.017453292519943295)
def frac(self):
  return self.sub(self.trunc())
def sinc(self):
  x = self.mul(3.141592653589793)
  return x.sin().div(x).masked_fill(self.eq(0), 1)
def logit(self, eps=None):
  if __isnot__(eps, None):
    self = self.clamp(eps, sub(1, eps))
  return self.div(self.rsub(1)).log()
def signbit(self):
  return self.add(self.reciprocal()).lt(0)
def copysign(self, other):
  return where(ones_like(self).mul(other).signbit(), self.abs().neg(), self.abs())
def heaviside(self, values):
  return where(self.eq(0), values, self.gt(0))
def fmax(self, other):
  return where(self.lt(other).logical_or(self.isnan()), other, self)
def fmin(self, other):
  return where(self.gt(other).logical_or(self.isnan()), other, self)
def xlogy(self, other):
  return where(self.eq(0), 1, other).log().mul(self)
def hypot(self, other):
  return self.square().add(other.square()).sqrt()
def logaddexp(self, other):
  return self.maximum(other).add(self.sub(other).masked_fill(self.eq(other), 0).abs().neg().softplus())
def lerp(self, end, weight):
  return self.add(end.sub(self).mul(weight))
def threshold(self, threshold, value):
  return self.masked_fill(self.le(threshold), value)
def glu(self, dim=-1):
  x, y = self.chunk(2, dim)
  return x.mul(y.sigmoid())
def isclose(self, other, rtol=1e-5, atol=1e-8):
  return self.eq(other).logical_or(self.sub(other).abs().sub(other.abs().mul(rtol)).le(atol))
def allclose(self, other, rtol=1e-5, atol=1e-8):
  return self.isclose(other, rtol, atol).all().bool()
def equal(self, other):
  x = self.size().eq(other.size())
  if x:
    x = self.eq(other).all().bool()
  return x
def bucketize(self, boundaries, out_int32=False, right=False):
  x = self.unsqueeze(-1)
  if right:
    x = x.ge(boundaries).sum(-1)
  else:
    x = x.gt(boundaries).sum(-1)
  if out_int32:
    x = x.to(3)
  return x
def searchsorted(sorted_sequence, self, out_int32=False, right=False):
  return self.bucketize(sorted_sequence.unsqueeze(-2), out_int32, right).view_as(self)
def aminmax(self, dim=[], keepdim=False):
  return self.amin(dim, keepdim), self.amax(dim, keepdim)
def kthvalue(self, k, dim=-1, keepdim=False):
  x, y = self.topk(k, dim, False)
  x, y = x.narrow(dim, sub(k, 1), 1), y.narrow(dim, sub(k, 1), 1)
  if __not__(keepdim):
    x, y = x.squeeze(dim), y.squeeze(dim)
  return x, y
def median(self, dim=None, keepdim=False):
  if __is__(dim, None):
    x = self.flatten().median(0)[0]
  else:
    x = self.kthvalue(self.size(dim).add(1).floordiv(2), dim, keepdim)
  return x
def cumprod(self, dim):
  x = ones(self.size(dim), 11)
  return where(x.unsqueeze(1).logical_and(x).tril(), self.movedim(dim, -1).unsqueeze(-2), 1).prod(-1).movedim(-1, dim)
def cosine_similarity(x1, x2, dim=1, eps=1e-8):
  x, y = broadcast_tensors([x1, x2])
  return x.div(x.norm(2, dim, True).clamp(eps)).mul(y.div(y.norm(2, dim, True).clamp(eps))).sum(dim)
def pairwise_distance(x1, x2, p=2, eps=1e-6, keepdim=False):
  return x1.sub(x2).add(eps).norm(p, -1, keepdim)
def cdist(x1, x2, p=2, compute_mode=None):
  return x1.unsqueeze(-2).sub(x2.unsqueeze(-3)).norm(p, -1)
def _reduce_loss(self, reduction):
  if reduction.eq(1):
    self = self.mean()
  if reduction.eq(2):
    self = self.sum()
  return self
def mse_loss(self, target, reduction=1):
  return self.sub(target).square()._reduce_loss(reduction)
def l1_loss(self, target, reduction=1):
  return self.sub(target).abs()._reduce_loss(reduction)
def outer(self, vec2):
  return self.unsqueeze(1).mul(vec2)
def linalg_vecdot(x, y, dim=-1):
  return x.mul(y).sum(dim)
def bilinear(input1, input2, weight, bias=0):
  return einsum("...i,oij,...j->...o", [input1, weight, input2]).add(bias)
def diag_embed(self):
  return where(eye(self.size(-1)).gt(0), self.unsqueeze(-2), 0)
def diag(self):
  if self.dim().eq(1):
    x = self.diag_embed()
  else:
    x = self.diagonal().clone()
  return x
def trace(self):
  return self.diagonal().sum()
def fliplr(self):
  return self.flip([1])
def flipud(self):
  return self.flip([0])
def channel_shuffle(self, groups):
  return self.unflatten(1, [groups, -1]).transpose(1, 2).flatten(1, 2)
def masked_scatter(self, mask, source):
  x = mask.expand_as(self)
  return where(x, source.take(x.flatten().cumsum(0).sub(1).view_as(self)), self)
def _packed_mask(batch_sizes):
  return arange(batch_sizes.select(0, 0).int()).lt(batch_sizes.unsqueeze(1))
def _pack_padded_sequence(input, lengths, batch_first):
  if batch_first:
    input = input.transpose(0, 1)
  mask = lengths._packed_mask().t()
  return input.narrow(0, 0, mask.size(0)).index([mask]), mask.sum(1)
def _pad_packed_sequence(data, batch_sizes, batch_first=False, padding_value=0, total_length=0):
  mask = batch_sizes._packed_mask()
  mask = mask.pad([0, 0, 0, total_length.sub(mask.size(0)).max(0)])
  x = data.new_full(mask.size().add(data.size().slice(1)), padding_value).index_put([mask], data)
  if batch_first:
    x = x.transpose(0, 1)
  return x, mask.sum(0)
def tensor_split(self, indices, dim=0):
  parts = []
  start = 0
  if isinstance(indices, int):
    for at in range(indices):
      end = start.add(self.size(dim).add(indices).sub(at).sub(1).floordiv(indices))
      parts.append(self.slice(dim, start, end))
      start = end
  else:
    for at in range(indices.len()):
      parts.append(self.slice(dim, start, indices[at]))
      start = indices[at]
    parts.append(self.slice(dim, start))
  return parts
def polar(abs, angle):
  return complex(abs.mul(angle.cos()), abs.mul(angle.sin()))
def istft(self, n_fft, hop_length=None, win_length=None, window=None, center=True, normalized=False, onesided=None, length=None):
  if __is__(hop_length, None):
    hop_length = n_fft.floordiv(4)
  if __is__(win_length, None):
    win_length = n_fft
  if __is__(window, None):
    window = ones(win_length)
  margin = n_fft.sub(win_length)
  window = window.pad([margin.floordiv(2), margin.add(1).floordiv(2)]).unsqueeze(1)
  x = self.slice(-2, 0, n_fft.floordiv(2).add(1)).fft_irfft(n_fft, -2).mul(window)
  if normalized:
    x = x.mul(n_fft.sqrt())
  index = arange(n_fft).unsqueeze(1).add(arange(x.size(-1)).mul(hop_length)).flatten()
  y = zeros_like(x.select(-1, 0)).pad([0, x.size(-1).sub(1).mul(hop_length)])
  x = y.index_add(-1, index, x.flatten(-2)).div(y.index_add(-1, index, window.square().expand_as(x).flatten(-2)))
  margin = n_fft.floordiv(2).mul(center.int())
  if __is__(length, None):
    length = x.size(-1).sub(margin.mul(2))
  return x.pad([0, length]).narrow(-1, margin, length).clone()
)";

const Statements& definitions() {
  static const Statements parsed = parseScript(kSource);
  return parsed;
}

Value decompose(const Call& call) {
  const Statement& definition = *findStatement(definitions(), call.name);
  Arguments arguments;
  for (const Parameter& parameter : definition.parameters) {
    const Value& given = call[arguments.positional.size()];
    const bool takesDefault = given.is(Kind::None) && !parameter.fallback.is(Expression::Form::Absent);
    arguments.positional.push_back(takesDefault ? Kind::Unset : given);
  }
  const std::map<std::string, std::string> noSources;
  return Interpreter(call.tracer, noSources).callFunction(definition, arguments);
}

}  // namespace

std::optional<AtenOperator> findDecomposition(Tracer& tracer, std::string_view name) {
  const Statement* definition = findStatement(definitions(), name);
  if (definition == nullptr) return std::nullopt;
  std::string& parameters = tracer.draft.arena.make<std::string>();
  for (const Parameter& parameter : definition->parameters) parameters += parameter.name + ' ';
  parameters.pop_back();
  return AtenOperator{definition->name.c_str(), parameters.c_str(), decompose};
}

}  // namespace reflexarc::torch
