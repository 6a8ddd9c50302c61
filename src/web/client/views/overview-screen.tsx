import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { ListItem } from '../../../evaluation/render/drill-down.ts';
import type { RichText, Section } from '../../../render/document.ts';
import { formatInteger, replaceControlCharacters, toSingleLine } from '../../../util/text.ts';
import type { Overview } from '../../server/protocol.ts';
import { loadMoreItems } from '../screens.ts';
import { enqueueTask, type ItemList, state } from '../state.ts';
import { ExternalLink } from './controls.tsx';
import { Prose } from './finding-card.tsx';

function LinkedText({ text }: { text: RichText }): VNode {
  if (typeof text === 'string') return <>{replaceControlCharacters(text)}</>;
  if ('href' in text) {
    const label = toSingleLine(text.text);
    return text.href.startsWith('#') ? <a href={text.href}>{label}</a> : <ExternalLink url={text.href} text={label} />;
  }
  return (
    <>
      {text.map((part, index) => (
        <LinkedText key={index} text={part} />
      ))}
    </>
  );
}

function TableSection({ title, table: { header, rows, textColumnCount }, notes }: Section): VNode {
  const getClass = (column: number): string | undefined => (column < textColumnCount ? undefined : 'numeric');
  return (
    <section>
      <h3>{title}</h3>
      <table>
        <thead>
          <tr>
            {header.map((heading, column) => (
              <th key={column} scope="col" class={getClass(column)}>
                {heading}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((cells, row) => (
            <tr key={row}>
              {cells.map((cell, column) => (
                <td key={column} class={getClass(column)} data-heading={header[column]}>
                  <LinkedText text={cell} />
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {notes.map((note) => (
        <small key={note}>{note}</small>
      ))}
    </section>
  );
}

function ItemCard({ change, changeUrl, location, codeUrl, facts, title, body, evidence, notes }: ListItem): VNode {
  return (
    <article>
      <div class="meta">
        <ExternalLink url={changeUrl} text={toSingleLine(change)} />
        {location && <ExternalLink url={codeUrl} text={toSingleLine(location)} />}
        <span>{toSingleLine(facts.join(' · '))}</span>
      </div>
      {title && <h4>{toSingleLine(title)}</h4>}
      {body && <Prose text={replaceControlCharacters(body)} />}
      {evidence && <pre>{replaceControlCharacters(evidence)}</pre>}
      {notes?.map((note, index) => (
        <p key={index} class="source">
          {replaceControlCharacters(note)}
        </p>
      ))}
    </article>
  );
}

function ItemSection({ list, reviewer, totalCount, items }: ItemList): VNode {
  const heading = useRef<HTMLHeadingElement>(null);
  useLayoutEffect(() => {
    heading.current?.focus({ preventScroll: true, focusVisible: false });
    heading.current?.scrollIntoView();
  }, [list, reviewer]);
  return (
    <section class="items">
      <h3 ref={heading} tabIndex={-1}>
        {toSingleLine(`${reviewer === null ? '' : `${reviewer}: `}${list} (${formatInteger(totalCount)})`)}{' '}
        <a href="#overview">Close</a>
      </h3>
      {state.queue?.blind && (
        <small>Blind: open findings, their likely duplicates and the runs on their changes are not listed.</small>
      )}
      {items.map((item, index) => (
        <ItemCard key={index} {...item} />
      ))}
      {items.length < totalCount && (
        <button type="button" class="more" onClick={() => enqueueTask(loadMoreItems)}>
          Show more ({formatInteger(totalCount - items.length)} hidden)
        </button>
      )}
    </section>
  );
}

export function OverviewScreen({ headline, lead, cautions, sections, reportCommand }: Overview): VNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a region that scrolls must be reachable by keyboard
    <main class="overview" tabIndex={0}>
      <h2>{toSingleLine(headline)}</h2>
      {lead.map((text, index) => (
        <p key={index}>
          <LinkedText text={text} />
        </p>
      ))}
      {cautions.map((caution) => (
        <p key={caution} class="caveat">
          {toSingleLine(caution)}
        </p>
      ))}
      {sections.map((section) => (
        <TableSection key={section.title} {...section} />
      ))}
      <small>
        For every table and interval, not blind: <code>{reportCommand}</code>
      </small>
      {state.itemList && <ItemSection {...state.itemList} />}
    </main>
  );
}
