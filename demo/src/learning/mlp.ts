import { nn, type Session, spec, type Value } from 'reflexarc';

const HIDDEN = 32;

/** Two hidden layers over the four numbers of a cart-pole's state. */
export function cartNetwork(session: Session, activation: 'tanh' | 'relu', outputs: number) {
  const linear = (inFeatures: number, outFeatures: number) =>
    new nn.Linear(session, { inFeatures, outFeatures });
  return new nn.Sequential<Value, Value<'float32'>>(session, {
    steps: [linear(4, HIDDEN), activation, linear(HIDDEN, HIDDEN), activation, linear(HIDDEN, outputs)],
    inputSpec: spec.tensor([4]),
  });
}
