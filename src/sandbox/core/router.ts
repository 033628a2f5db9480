import type { Handler } from './http';

export interface RouteOptions {
  /** By default everything but GET and HEAD is a write. A login, for one, is not. */
  write?: boolean;
}

interface Route extends RouteOptions {
  method: string;
  segments: string[];
  handler: Handler;
}

export interface RouteMatch extends RouteOptions {
  handler: Handler;
  params: Record<string, string>;
}

/** Routes such as `/servers/:id/action`. The first match wins, and a final slash makes no difference. */
export class Router {
  private readonly routes: Route[] = [];

  on(method: string, pattern: string, handler: Handler, options: RouteOptions = {}): this {
    this.routes.push({ method, segments: segmentsOf(pattern), handler, ...options });
    return this;
  }

  match(method: string, path: string): RouteMatch | undefined {
    const segments = segmentsOf(path).map(decode);
    for (const route of this.routes) {
      const params = route.method === method ? bind(route.segments, segments) : undefined;
      if (params) return { handler: route.handler, params, write: route.write };
    }
    return undefined;
  }
}

function segmentsOf(path: string): string[] {
  return path.replace(/\/$/, '').split('/');
}

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

function bind(pattern: string[], segments: string[]): Record<string, string> | undefined {
  if (pattern.length !== segments.length) return undefined;
  const params: Record<string, string> = {};
  for (const [index, expected] of pattern.entries()) {
    const actual = segments[index] ?? '';
    if (expected.startsWith(':')) params[expected.slice(1)] = actual;
    else if (expected !== actual) return undefined;
  }
  return params;
}
