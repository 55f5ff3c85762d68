import { isScalar } from './arrays.js';
import type { Bridge } from './bridge.js';
import { isVariableSet, variablesOf } from './nn/trained.js';
import type { Ops } from './op-types.js';
import { bridgeAmong, looseValue, Value, withoutSession } from './value.js';
import { Variable } from './variable.js';

/** The operators of src/graph/named that give one value. */
const SINGLE = `identity stopGradient cast neg abs sign floor ceil round trunc sqrt rsqrt square reciprocal exp expm1
log log1p log2 log10 sin cos tan atan erf isnan isinf isfinite logicalNot relu relu6 tanh sigmoid logSigmoid selu
softplus softsign silu mish hardswish hardsigmoid elu celu leakyRelu gelu add sub mul div floorDivide pow maximum
minimum fmod remainder atan2 eq ne lt le gt ge logicalAnd logicalOr logicalXor clamp where maskedFill tensor zeros
ones full zerosLike onesLike fullLike arange eye size reshape flatten squeeze unsqueeze expand expandAs permute
transpose movedim flip tile cat stack pad tril triu slice narrow select indexSelect gather scatter scatterAdd
gatherNd scatterNdUpdate scatterNdAdd oneHot sum mean prod amax amin any all logsumexp var std norm argmax argmin
cumsum argsort rand randn randLike randnLike randint bernoulli categorical matmul outer linear softmax logSoftmax
layerNorm embedding conv1d conv2d conv3d convTranspose1d convTranspose2d maxPool1d maxPool2d avgPool1d avgPool2d
dropout mseLoss l1Loss huberLoss smoothL1Loss binaryCrossEntropy binaryCrossEntropyWithLogits klDiv
crossEntropy rfft irfft stft istft`;
const MULTIPLE = 'split chunk unbind sort topk';
const ALIASES = {
  clip: 'clamp',
  concat: 'cat',
  constant: 'tensor',
  broadcastTo: 'expand',
  notEqual: 'ne',
  less: 'lt',
  lessEqual: 'le',
  greater: 'gt',
  greaterEqual: 'ge',
};

type Operator = (...args: unknown[]) => unknown;

function bridgeFor(name: string, operands: unknown[]): Bridge {
  const bridge = bridgeAmong(operands);
  if (!bridge) throw withoutSession(name);
  return bridge;
}

function single(name: string): Operator {
  return (...args) => bridgeAmong(args)?.call('op', name, args) ?? looseValue(name, args);
}

function extremum(ofTwo: string, alongAxes: string): Operator {
  return (...args) =>
    single(args[1] instanceof Value || args[1] instanceof Variable ? ofTwo : alongAxes)(...args);
}

function makeOps(): Ops {
  const all: Record<string, Operator> = {
    max: extremum('maximum', 'amax'),
    min: extremum('minimum', 'amin'),
    after(first, build) {
      if (Array.isArray(first) && first.length === 0) return (build as Operator)();
      return bridgeFor('after', [first]).call('after', first, build);
    },
    cond(predicate, whenTrue, whenFalse) {
      if (isScalar(predicate)) return ((predicate ? whenTrue : whenFalse) as Operator)();
      return bridgeFor('cond', [predicate]).call('cond', predicate, whenTrue, whenFalse);
    },
    gradients(y, wrt, options) {
      if (isVariableSet(wrt)) {
        const trained = (variablesOf(wrt) ?? []).filter(
          (item) => !(item instanceof Variable) || item.trainable,
        );
        const slopes = bridgeFor('gradients', [y, trained]).call(
          'gradients',
          y,
          trained,
          options,
        ) as unknown[];
        return new Map(trained.map((variable, index) => [variable, slopes[index]]));
      }
      const found = bridgeFor('gradients', [y, wrt]).call('gradients', y, wrt, options);
      return wrt === undefined || wrt === null ? new Map(found as [Variable, Value][]) : found;
    },
  };
  for (const name of SINGLE.split(/\s/)) all[name] = single(name);
  for (const [alias, name] of Object.entries(ALIASES)) all[alias] = single(name);
  for (const name of MULTIPLE.split(' '))
    all[name] = (...args) => bridgeFor(name, args).call('op', name, args);
  return Object.freeze(all) as unknown as Ops;
}

export const ops: Ops = /* @__PURE__ */ makeOps();
