// Generated from src/kernels/operations.h and src/api/named by `npm run lint -- --fix`.

/** The operators that give one value. */
export const SINGLE = `neg abs sign relu floor ceil round sqrt exp expm1 log log1p sin cos atan erf tanh sigmoid softplus
identity stopGradient cast trunc rsqrt square reciprocal log2 log10 tan isnan isinf isfinite
logicalNot relu6 logSigmoid selu softsign silu mish hardswish hardsigmoid elu celu leakyRelu
gelu add sub mul div floorDivide pow maximum minimum fmod remainder atan2 eq ne lt le gt ge
logicalAnd logicalOr logicalXor clamp where maskedFill matmul outer linear softmax logSoftmax
layerNorm embedding conv1d conv2d conv3d convTranspose1d convTranspose2d maxPool1d maxPool2d
avgPool1d avgPool2d dropout mseLoss l1Loss huberLoss smoothL1Loss binaryCrossEntropy binaryCrossEntropyWithLogits
crossEntropy klDiv rfft irfft stft istft tensor zeros ones full zerosLike onesLike fullLike
arange eye size reshape flatten squeeze unsqueeze expand expandAs permute transpose movedim
flip tile cat stack pad tril triu slice narrow select indexSelect gather scatter scatterAdd
gatherNd scatterNdUpdate scatterNdAdd oneHot sum mean prod amax amin any all logsumexp var
std norm argmax argmin cumsum argsort rand randn randLike randnLike randint bernoulli categorical`;

/** Those that give an array of values. */
export const MULTIPLE = `split chunk unbind sort topk`;

// prettier-ignore
export type OperationOnNumbers = 'neg' | 'abs' | 'sign' | 'relu' | 'floor' | 'ceil' | 'round';
// prettier-ignore
export type OperationOnFloats = 'sqrt' | 'exp' | 'expm1' | 'log' | 'log1p' | 'sin' | 'cos' | 'atan' | 'erf' | 'tanh' | 'sigmoid' | 'softplus';
