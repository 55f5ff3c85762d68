import { ReflexarcError, type Session } from 'reflexarc';

import type { Arguments, Command, Outcome } from '../command.js';
import { loadModel, type Model, portsOf } from '../model.js';
import { countOf } from '../tensors.js';
import { columns, counted, formatShape } from '../text.js';

const MOST_CHARACTERS = 100;

type Weights = Map<string, { dtype: string; shape: readonly (number | null)[] }>;

const listOf = (weights: Weights) => [...weights].map(([name, { dtype, shape }]) => ({ name, dtype, shape }));

/** `--json` has the whole of a long value. */
function brief(value: unknown): string {
  const text = (typeof value === 'string' ? value : JSON.stringify(value)).replace(/\s+/g, ' ');
  return text.length > MOST_CHARACTERS ? `${text.slice(0, MOST_CHARACTERS)}…` : text;
}

const section = (title: string, rows: string[][]) =>
  rows.length ? [`${title}\n${columns(rows, '  ')}`] : [];

function describeModel(model: Model): Outcome {
  const [{ metadata }, origin] = [model, model.origin!];
  const summary = model.summary();
  const pairs = Object.entries(origin.likelyState).map(([input, output]) => [`--state ${input}=${output}`]);
  return {
    facts: {
      ...origin,
      inputs: portsOf(model, model.inputSpec),
      state: portsOf(model, model.stateSpec),
      outputs: portsOf(model, model.outputSpec),
      metadata,
      tensors: listOf(model.namedVariables()),
      summary,
    },
    text: [
      summary.trimEnd(),
      ...section(
        'Metadata:',
        Object.entries(metadata).map(([key, value]) => [key, brief(value)]),
      ),
      ...section('Likely state:', pairs),
    ].join('\n'),
  };
}

async function describeWeights(session: Session, file: string): Promise<Outcome> {
  const stored = await session.readCheckpoint(file);
  const tensors = listOf(stored);
  const values = [...stored.values()].reduce((count, { shape }) => count + countOf(shape), 0);
  const rows = tensors.map(({ name, dtype, shape }) => [name, dtype, formatShape(shape)]);
  return {
    facts: { format: 'weights', file, tensors },
    text: `${file}: weights alone, ${counted(values, 'value')} in ${counted(tensors.length, 'tensor')}\n\n${columns(rows, '  ')}`,
  };
}

export const inspect: Command = {
  usage: 'FILE',
  about: 'describes a model or a checkpoint, or lists all that is unsupported in it',
  options: {},

  async run(session: Session, args: Arguments) {
    try {
      return describeModel(await loadModel(session, args));
    } catch (error) {
      const isCheckpoint =
        error instanceof ReflexarcError && error.code === 'format' && error.message.includes('weights alone');
      if (!isCheckpoint) throw error;
      return describeWeights(session, args.files[0]);
    }
  },
};
