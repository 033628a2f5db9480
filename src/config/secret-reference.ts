import { dirname, resolve } from 'node:path';
import type { Environment } from './environment';
import type { ConfigNode } from './file';
import { keepMasked } from './redaction';
import { readTextFile } from './text-file';
import { text } from './values';

const MAX_SECRET_BYTES = 64 * 1024;

/** A file that an entry names, which is relative to the entry's own file. */
export function pathOf(entry: ConfigNode, file: string): string {
  return resolve(dirname(entry.file), file);
}

/** The variable named by `<key>Env` or the file named by `<key>File`; undefined if the entry has neither. */
export function secretOf(entry: ConfigNode, key: string, env: Environment): string | undefined {
  const [variableNode, fileNode] = [entry.at(`${key}Env`), entry.at(`${key}File`)];
  const variable = variableNode.parse(text.optional());
  const file = fileNode.parse(text.optional());
  if (variable !== undefined && file !== undefined) throw fileNode.problem(`cannot be used together with ${key}Env`);
  if (variable === undefined && file === undefined) return undefined;
  // Neither name is quoted back, since the likely mistake is to put the secret itself there.
  const secret =
    file === undefined
      ? Object.entries(env).find(([name]) => name === variable)?.[1]
      : readTextFile(pathOf(entry, file), MAX_SECRET_BYTES)?.replace(/[\r\n]+$/, '');
  if (!secret?.trim()) {
    throw file === undefined
      ? variableNode.problem('names an environment variable that is unset or empty')
      : fileNode.problem('names a file that is missing or empty');
  }
  keepMasked(secret);
  return secret;
}
