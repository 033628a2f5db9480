import { Refusal } from '../errors';

export type Query = Record<string, string | number | boolean | string[] | undefined>;

/** Appends path segments and a query to a base URL, escaping each. End with '' for a final slash. */
export function urlOf(base: URL, segments: string[], query: Query = {}): URL {
  if (segments.some((segment) => segment === '.' || segment === '..')) {
    throw new Refusal('InvalidInput', 'An ID must not be "." or "..".');
  }
  const url = new URL(base);
  url.pathname = [base.pathname.replace(/\/+$/, ''), ...segments.map(encodeURIComponent)].join('/');
  url.search = parametersOf(query).toString();
  return url;
}

/** For a query or a form. A list repeats its key. */
export function parametersOf(values: Query): URLSearchParams {
  const parameters = new URLSearchParams();
  for (const [key, value] of Object.entries(values)) {
    for (const item of value === undefined ? [] : [value].flat()) parameters.append(key, String(item));
  }
  return parameters;
}
