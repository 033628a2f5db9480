import { z } from 'zod';
import { header, json, Refusal, text, type Request } from '../core';

const fields = z.record(z.string(), z.union([z.string(), z.array(z.string())]));

export function refuse(status: number, message = '', headers?: Record<string, string>): Refusal {
  return new Refusal(text(status, message, headers));
}

export function invalidFields(errors: Record<string, string[]>): Refusal {
  return new Refusal(json(400, errors));
}

/** A request's parameters: the query of a read, or the form of a write. */
export class Form {
  private readonly values = new URLSearchParams();

  constructor(request: Request) {
    if (request.method === 'GET' || request.method === 'DELETE') this.values = new URLSearchParams(request.query);
    else if (request.body !== undefined) {
      const parsed = fields.safeParse(request.body);
      if (!parsed.success || !header(request, 'content-type')?.includes('form')) throw refuse(400, 'Bad Request');
      for (const [name, given] of Object.entries(parsed.data)) {
        for (const value of [given].flat()) this.values.append(name, value);
      }
    }
    this.values.delete('op');
  }

  keys(): string[] {
    return [...new Set(this.values.keys())];
  }

  all(name: string): string[] {
    return this.values.getAll(name);
  }

  get(name: string): string | undefined {
    return this.all(name).at(-1);
  }

  flag(name: string, absent = false): boolean {
    const value = this.get(name);
    return value === undefined ? absent : !/^(|0|f|false|n|no|off)$/i.test(value);
  }

  refuseUnknown(known: string[]): void {
    const unknown = this.keys().filter((key) => !known.includes(key));
    if (unknown.length > 0)
      throw invalidFields(Object.fromEntries(unknown.map((key) => [key, ['No such constraint.']])));
  }
}
