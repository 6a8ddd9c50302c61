import { render, type VNode } from 'preact';
import type { Queue } from '../server/protocol.ts';
import { handleKeyDown } from './commands.ts';
import { pollForEdits } from './navigation.ts';
import { openRoutedScreen } from './screens.ts';
import { enqueueTask, setRenderListener, state } from './state.ts';
import { CandidateScreen } from './views/candidate-screen.tsx';
import { Controls, StatusBar } from './views/controls.tsx';
import { ActiveDialog } from './views/dialogs.tsx';
import { DiffPane } from './views/diff-pane.tsx';
import { FindingPane } from './views/finding-pane.tsx';
import { Header } from './views/header.tsx';
import { OverviewScreen } from './views/overview-screen.tsx';
import { QueueEnd, Sidebar } from './views/queue.tsx';

function FindingScreen({ queue }: { queue: Queue }): VNode {
  const { change } = state;
  return (
    <>
      <Sidebar changes={queue.changes} />
      {change ? (
        <main class={change.files.length > 0 ? 'work' : 'work without-diff'}>
          <FindingPane change={change} />
          {state.cursor && <Controls />}
          {change.files.length > 0 && <DiffPane change={change} />}
        </main>
      ) : (
        <QueueEnd queue={queue} />
      )}
    </>
  );
}

function App(): VNode {
  const { queue, screen, overview, notice, isFinished } = state;
  if (!queue || isFinished) {
    return (
      <main class="message">
        <h1>{isFinished ? 'Finished' : 'The dataset could not be opened'}</h1>
        <p>{isFinished ? 'Every label is on disk. You can close this tab.' : notice?.text}</p>
      </main>
    );
  }
  return (
    <div class="app" data-screen={screen}>
      <Header queue={queue} />
      {screen === 'findings' && <FindingScreen queue={queue} />}
      {screen === 'candidates' && <CandidateScreen />}
      {screen === 'overview' && overview && <OverviewScreen {...overview} />}
      <StatusBar />
      <ActiveDialog />
    </div>
  );
}

setRenderListener(() => render(<App />, document.body));
document.addEventListener('keydown', handleKeyDown);
addEventListener('hashchange', () => enqueueTask(openRoutedScreen));
enqueueTask(openRoutedScreen);
pollForEdits();
