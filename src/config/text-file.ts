import { closeSync, constants, fstatSync, lstatSync, openSync, readSync } from 'node:fs';
import { codeOf, ConfigError } from './errors';
import { dependOn } from './watched';

const MAX_FILE_BYTES = 2 ** 20;
const MAX_PEM_BYTES = 16 * 2 ** 20;
const BYTE_ORDER_MARKS: Record<string, string> = { fffe: 'utf-16le', feff: 'utf-16be' };

/** The text of a small file in UTF-8 or UTF-16, without its byte-order mark. Undefined if there is no such file. */
export function readTextFile(path: string, maxBytes = MAX_FILE_BYTES): string | undefined {
  dependOn(path);
  const bytes = readBytes(path, maxBytes);
  return bytes && textOf(path, bytes);
}

/** `path` is for the error. */
export function textOf(path: string, bytes: Buffer): string {
  const text = decode(bytes);
  if (text === undefined || text.includes('\0'))
    throw new ConfigError(`${path} is not text in UTF-8, or in UTF-16 with a byte-order mark.`);
  return text;
}

/** Certificates and keys. The text around them may be in any encoding. Throws the error that `problem` makes. */
export function readPemFile(path: string, problem: (cause: string) => ConfigError): string {
  dependOn(path);
  const content = readBytes(path, MAX_PEM_BYTES)?.toString();
  if (content === undefined) throw problem('cannot be read (ENOENT)');
  if (!content.includes('-----BEGIN ')) throw problem('is not in PEM format');
  return content;
}

function readBytes(path: string, maxBytes: number): Buffer | undefined {
  let descriptor: number | undefined;
  try {
    // Opening a named pipe would otherwise block the whole worker.
    descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const stats = fstatSync(descriptor);
    if (!stats.isFile()) throw new ConfigError(`${path} is not a regular file.`);
    if (stats.size > maxBytes) throw new ConfigError(`${path} is larger than ${maxBytes / 1024} KiB.`);
    const bytes = Buffer.alloc(stats.size);
    return bytes.subarray(0, readSync(descriptor, bytes));
  } catch (error) {
    if (error instanceof ConfigError) throw error;
    const code = codeOf(error);
    if (code === 'ENOTDIR') return undefined;
    if (code !== 'ENOENT') throw new ConfigError(`${path} cannot be read (${code ?? 'unknown error'}).`);
    if (lstatSync(path, { throwIfNoEntry: false })) throw new ConfigError(`${path} is a link to a missing file.`);
    return undefined;
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

function decode(bytes: Buffer): string | undefined {
  try {
    return new TextDecoder(BYTE_ORDER_MARKS[bytes.toString('hex', 0, 2)] ?? 'utf-8', { fatal: true }).decode(bytes);
  } catch {
    return undefined;
  }
}
