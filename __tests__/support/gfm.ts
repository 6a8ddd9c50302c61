import { micromark } from 'micromark';
import { gfm, gfmHtml } from 'micromark-extension-gfm';

/** GitHub-flavoured Markdown as HTML, with nothing sanitized, so that any injected tag shows. */
export const toHtml = (markdown) =>
  micromark(markdown, { allowDangerousHtml: true, extensions: [gfm()], htmlExtensions: [gfmHtml()] });

export const listTags = (html) => [...html.matchAll(/<([a-z!][^\s>]*)/gi)].map(([, name]) => name);

const ENTITIES = { '&lt;': '<', '&gt;': '>', '&quot;': '"', '&amp;': '&' };

/** Strips tags and zero-width spaces, and decodes entities. */
export const getVisibleText = (html) =>
  html.replace(/<[^>]*>|\u200b/g, '').replace(/&(lt|gt|quot|amp);/g, (entity) => ENTITIES[entity]);
