import type { VNode } from 'preact';
import { formatInteger } from '../../../util/text.ts';
import type { CandidateView, FileRows } from '../../server/protocol.ts';
import { getCandidateIndex } from '../candidate-queue.ts';
import { CANDIDATE_COMMANDS } from '../commands.ts';
import { formatLocation } from '../format.ts';
import { state } from '../state.ts';
import { KeyButton } from './controls.tsx';
import { DiffExcerpt } from './diff-pane.tsx';

const abbreviateSha = (sha: string): string => sha.slice(0, 7);

function formatMethod({ method, model, confident }: CandidateView): string {
  if (method === 'model') return `Chosen and described by ${model ?? 'a model'}`;
  if (method === 'blame') return `Traced by blame, with ${confident ? 'high' : 'low'} confidence`;
  return method === 'revert' ? 'Reverted without a stated defect' : 'Named in the message of the fix';
}

interface PatchPaneProps {
  name: string;
  caption: string;
  files: FileRows[];
  location?: Pick<CandidateView, 'path' | 'line'>;
}

function PatchPane({ name, caption, files, location }: PatchPaneProps): VNode {
  return (
    <section class="patch" aria-label={name}>
      <h3 title={caption}>
        {name} <span>{caption}</span>
      </h3>
      {files.length > 0 ? (
        <DiffExcerpt files={files} location={location} />
      ) : (
        <p class="message">No excerpt is stored for this diff.</p>
      )}
    </section>
  );
}

export function CandidateScreen(): VNode {
  const { candidate, candidateIds } = state;
  if (!candidate) {
    return (
      <main class="message">
        <h2>No candidate defect is left to check</h2>
        <p>
          Confirmed ones are known defects. <code>reviewset suite add --defects 20</code> freezes their changes for a
          replay.
        </p>
      </main>
    );
  }
  const { defectId, title, description, fixSha, headSha, pullRequest, changeTitle } = candidate;
  const changeName = `${pullRequest === null ? '' : `#${pullRequest} at `}${abbreviateSha(headSha)}`;
  return (
    <main class="candidate" key={defectId}>
      <div class="summary">
        <p class="meta">
          <span>{`Candidate ${formatInteger(getCandidateIndex() + 1)} of ${formatInteger(candidateIds.length)}`}</span>
          <span>{formatMethod(candidate)}</span>
          <code>{formatLocation(candidate)}</code>
        </p>
        <h2>{title}</h2>
        {description && <p class="prose">{description}</p>}
      </div>
      <PatchPane
        name="Original change"
        caption={`${changeName} · ${changeTitle}`}
        files={candidate.changeFiles}
        location={candidate}
      />
      <PatchPane name="Later fix" caption={abbreviateSha(fixSha)} files={candidate.fixFiles} />
      <div class="decision">
        <p>
          <b>Did the original change introduce the defect that this fixes?</b> It counts only once you confirm it.
        </p>
        <p class="buttons verdicts">
          <KeyButton command={CANDIDATE_COMMANDS.confirm} />
          <KeyButton command={CANDIDATE_COMMANDS.reject} />
        </p>
      </div>
    </main>
  );
}
