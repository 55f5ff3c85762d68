import { type ErrorCode, type Progress, ReflexarcError, type Session } from 'reflexarc';

import { compilePart } from './compiler';
import type { Choice } from './files';
import { type Model, portsOf } from './model';
import { statePart } from './options';
import { CodePart, metadataPart, specsPart, summaryPart, tensorsPart } from './parts';
import { Runner } from './runner';
import { checkpointSnippet } from './snippets';

export interface Report {
  /** What the file was read as. */
  verdict: string;
  parts: HTMLElement[];
  runner?: Runner;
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

export const hasCode = (error: unknown, ...codes: ErrorCode[]): error is ReflexarcError =>
  error instanceof ReflexarcError && codes.includes(error.code);

function normalizationOf({ metadata }: Model, { normalize }: Choice): string {
  if (normalize) return `VecNormalize is in use, from ${normalize}.`;
  return 'vec_normalize' in metadata
    ? 'VecNormalize is not in use, and seems to be missing: the agent was trained with it. Add its .pkl file.'
    : 'VecNormalize is not in use. If the agent was trained with it, add its .pkl file.';
}

async function reportModel(
  { session, choice, earlier, onProgress, reopen }: Request,
  plain: Model,
): Promise<Report> {
  const { files, entry, signature } = choice;
  const { format, likelyState } = plain.origin!;
  const isAgent = format.includes('Stable-Baselines3');
  const state = choice.state ?? likelyState;
  const model: Model = Object.keys(state).length
    ? await session.load(files, { entry, signature, state, onProgress })
    : plain;
  const settled = { ...choice, state };
  const runner = new Runner(session, model, settled, earlier);
  const variables = [...model.namedVariables()].map(([name, variable]) => [name, variable.get()] as const);
  return {
    verdict: `Read as ${format}.${isAgent ? ` ${normalizationOf(plain, choice)}` : ''}`,
    runner,
    parts: [
      specsPart(model),
      metadataPart(model.metadata),
      ...(isAgent
        ? []
        : statePart(settled, portsOf(plain, plain.inputSpec), portsOf(plain, plain.outputSpec), reopen)),
      ...runner.parts,
      compilePart(session, model, entry, () => runner.readInputs()),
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
  const { files, entry, normalize, signature } = request.choice;
  let model: Model;
  try {
    model = await request.session.load(files, {
      entry,
      normalize,
      signature,
      onProgress: request.onProgress,
    });
  } catch (error) {
    if (hasCode(error, 'format', 'unsupported')) return reportWeights(request, error);
    throw error;
  }
  return reportModel(request, model);
}
