import { randomUUID } from 'node:crypto';
import type { z } from 'zod';
import { header, json, Refusal, type Reply, type Request } from '../core';

const FAULT_NAMES: Record<number, string> = {
  400: 'badRequest',
  403: 'forbidden',
  404: 'itemNotFound',
  409: 'conflictingRequest',
  413: 'overLimit',
};

export function faultBody(code: number, message: string): object {
  return { [FAULT_NAMES[code] ?? 'computeFault']: { code, message } };
}

/** An error in the shape that Nova and Cinder share. */
export function fault(code: number, message: string, headers?: Record<string, string>): Refusal {
  return new Refusal(json(code, faultBody(code, message), headers));
}

export function parseBody<T>(schema: z.ZodType<T>, body: unknown, refuse = fault): T {
  const parsed = schema.safeParse(body);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  throw refuse(400, `Invalid input for field/attribute ${issue?.path.join('/') || 'body'}. ${issue?.message}`);
}

export function isUuid(value: string): boolean {
  return /^[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}$/i.test(value);
}

export function requestIdOf(request: Request): string {
  return (request.notes.requestId ??= `req-${randomUUID()}`) as string;
}

export function withHeaders(reply: Reply, headers: Record<string, string>): Reply {
  return { ...reply, headers: { ...reply.headers, ...headers } };
}

export interface VersionRange {
  service: string;
  major: number;
  min: number;
  max: number;
}

/** The minor part of the microversion that a request to Nova or Cinder asks for. */
export function negotiate(request: Request, { service, major, min, max }: VersionRange, ownHeader?: string): number {
  const asked =
    new RegExp(`${service} +([^, ]+)`, 'i').exec(header(request, 'openstack-api-version') ?? '')?.[1] ?? ownHeader;
  if (asked === undefined) return min;
  if (asked === 'latest') return max;
  if (!/^\d+\.\d+$/.test(asked)) {
    throw fault(400, `API Version String ${asked} is of invalid format. Must be of format MajorNum.MinorNum.`);
  }
  const [askedMajor, minor = 0] = asked.split('.').map(Number);
  if (askedMajor === major && minor >= min && minor <= max) return minor;
  const range = `Minimum is ${major}.${min} and maximum is ${major}.${max}.`;
  throw fault(406, `Version ${asked} is not supported by the API. ${range}`);
}

export function pageLimit(request: Request, cap: number, refuse = fault): number {
  const limit = request.query.get('limit') ?? '0';
  if (!/^\d+$/.test(limit)) throw refuse(400, 'Invalid input received: limit must be an integer >= 0');
  return Math.min(Number(limit) || cap, cap);
}

export function nextPageUrl(request: Request, marker: string): string {
  const query = new URLSearchParams(request.query);
  query.set('marker', marker);
  return `${request.origin}${request.path}?${query.toString()}`;
}

export function nextLinks(request: Request, marker: string | undefined): object[] | undefined {
  return marker === undefined ? undefined : [{ rel: 'next', href: nextPageUrl(request, marker) }];
}

export function wholeSeconds(time: number): string {
  return `${new Date(time).toISOString().slice(0, 19)}Z`;
}

/** Without a zone, as Cinder and Nova's actions write it. */
export function microseconds(time: number): string {
  return `${new Date(time).toISOString().slice(0, 23)}000`;
}

export function required<T>(value: T | undefined, what: string): T {
  if (value === undefined) throw new Error(`The sandbox has no ${what}`);
  return value;
}
