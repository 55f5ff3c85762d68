import type { LoadOptions, Progress, ReflexarcError, Session } from 'reflexarc';

import { hasCode } from '../ui/errors';
import type { Choice } from './choice';
import { CodePart } from './code-part';
import { compilePart } from './compiler';
import { metadataPart, specsPart, summaryPart, tensorsPart } from './description';
import { type Model, portsOf } from './model';
import { statePart } from './options';
import { Runner } from './runner';
import { checkpointSnippet } from './snippets';

export interface Report {
  /** What the file was read as. */
  verdict: string;
  parts: HTMLElement[];
  runner?: Runner;
  /** Whether the graph has inner values to start or end at. */
  canCut?: boolean;
  /** The choice, with what the model has told of itself. */
  settled?: Choice;
  /** Why a model does not run, when its tensors could still be read. */
  problem?: unknown;
}

export interface Request {
  session: Session;
  choice: Choice;
  /** The runner of the same file under other options. */
  earlier?: Runner;
  onProgress(progress: Progress): void;
  reopen(choice: Choice): void;
}

function load({ session, choice, onProgress }: Request, state?: LoadOptions['state']): Promise<Model> {
  const { files, entry, normalize, signature, inputs, outputs } = choice;
  return session.load(files, { entry, normalize, signature, inputs, outputs, state, onProgress });
}

/** TensorFlow's formats list their signatures, and say which was taken. */
function signaturesOf({ metadata: { signature, signatures } }: Model): Partial<Choice> {
  return Array.isArray(signatures) && signatures.length > 1
    ? { signatures, signature: String(signature) }
    : {};
}

function normalizationOf({ metadata }: Model, { normalize }: Choice): string {
  if (normalize) return `VecNormalize is in use, from ${normalize}.`;
  return 'vec_normalize' in metadata
    ? 'VecNormalize is not in use, and seems to be missing: the agent was trained with it. Add its .pkl file.'
    : 'VecNormalize is not in use. If the agent was trained with it, add its .pkl file.';
}

async function reportModel(request: Request, plain: Model): Promise<Report> {
  const { session, choice, earlier, reopen } = request;
  const { format, likelyState } = plain.origin!;
  const isAgent = format.includes('Stable-Baselines3');
  const state = choice.state ?? likelyState;
  const model = Object.keys(state).length ? await load(request, state) : plain;
  const settled = { ...choice, ...signaturesOf(plain), state };
  const runner = new Runner(session, model, settled, earlier);
  const variables = [...model.namedVariables()].map(([name, variable]) => [name, variable.get()] as const);
  return {
    verdict: `Read as ${format}.${isAgent ? ` ${normalizationOf(plain, choice)}` : ''}`,
    runner,
    settled,
    canCut: !isAgent,
    parts: [
      specsPart(model),
      metadataPart(model.metadata),
      ...(isAgent
        ? []
        : statePart(settled, portsOf(plain, plain.inputSpec), portsOf(plain, plain.outputSpec), reopen)),
      ...runner.parts,
      compilePart(session, model, choice.entry, () => runner.readInputs()),
      summaryPart(model),
      tensorsPart(new Map(variables)),
    ],
  };
}

/** A file of weights alone is no model, and a model that does not load may still have tensors to show. */
async function reportWeights(
  { session, choice, onProgress }: Request,
  refusal: ReflexarcError,
): Promise<Report> {
  const { files, entry } = choice;
  const tensors = await session.readCheckpoint(files, { entry, onProgress }).catch((error) => {
    throw holdsWeightsAlone(refusal) ? error : refusal;
  });
  if (!holdsWeightsAlone(refusal)) {
    return {
      verdict: 'It does not load as a model. These are its weights.',
      parts: [tensorsPart(tensors)],
      problem: refusal,
      canCut: refusal.code === 'unsupported' && !/\.zip$/i.test(entry),
    };
  }
  return {
    verdict: 'Read as weights alone.',
    parts: [tensorsPart(tensors), new CodePart(checkpointSnippet(entry)).element],
  };
}

/** The signatures that an error asks to choose among. */
export const signaturesIn = (error: unknown): string[] | undefined =>
  hasCode(error, 'structure')
    ? /option "signature"; it has (.+)$/.exec(error.message)?.[1].split(', ')
    : undefined;

const holdsWeightsAlone = ({ message }: ReflexarcError) => message.includes('weights alone');

export async function reportOn(request: Request): Promise<Report> {
  let model: Model;
  try {
    model = await load(request);
  } catch (error) {
    if (hasCode(error, 'format', 'unsupported')) return reportWeights(request, error);
    throw error;
  }
  return reportModel(request, model);
}
