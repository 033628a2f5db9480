export type Placeholder = 'name' | 'id' | 'address';

/** `${name}` is a shell's own. */
const PLACEHOLDER = /(?<!\$)\{(name|id|address)\}/g;
/** A comment, or a string with the operator of the label matcher that it belongs to. */
const PROMQL_TEXT = /#.*|(=~|!~|!=|=)?\s*(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)/g;

export type Values = (placeholder: Placeholder) => string;

export function hasPlaceholder(template: string): boolean {
  return template.search(PLACEHOLDER) >= 0;
}

export function fill(template: string, valueOf: Values): string {
  return template.replace(PLACEHOLDER, (_, placeholder: Placeholder) => valueOf(placeholder));
}

/** Of the characters that a machine's values may hold, only the dot is special. `[.]` suits every kind of quotes. */
export function fillRegex(template: string, valueOf: Values): string {
  return fill(template, (placeholder) => valueOf(placeholder).replaceAll('.', '[.]'));
}

/** Fills in the values of label matchers, and nothing else. */
export function fillQuery(query: string, valueOf: Values): string {
  return query.replace(PROMQL_TEXT, (text, operator: string | undefined) => {
    if (operator === undefined) return text;
    return operator.endsWith('~') ? fillRegex(text, valueOf) : fill(text, valueOf);
  });
}
