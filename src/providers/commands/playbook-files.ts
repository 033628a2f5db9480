import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, realpathSync, type Stats, statSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { codeOf } from '../../config/errors';
import { Refusal } from '../errors';

/** What Ansible reads without being told. */
const IMPLIED =
  /^(ansible\.cfg|collections|roles|tasks|handlers|vars|templates|files|group_vars|host_vars|library|module_utils|\w+_plugins)$/;
const IGNORED = /^\.|^__pycache__$|~$/;
/** A file that a playbook writes on the worker, such as a log, must not change the digest. */
const SOURCE = /\.(ya?ml|j2|sh|py)$/;
const COLLECTION = /\/ansible_collections\/[^/]+\/[^/]+$/;
/** A collection that ansible-galaxy installed may have thousands of files. This one has its version and checksum. */
const MANIFEST = 'MANIFEST.json';
const VARIABLE = /\{\{.*?\}\}/g;
/** A larger file counts by its size. */
const MAX_READ_BYTES = 4 * 2 ** 20;
const MAX_FILES = 20_000;

/**
 * A digest of a playbook and of what it uses: Ansible's own folders beside it and in `home`, where Ansible runs, and
 * whatever those files name by a relative path. Inventories, and what is installed elsewhere, are not part of it.
 */
export function digestOfPlaybook(playbook: string, home: string): string {
  const base = dirname(playbook);
  const hash = createHash('sha256');
  const seen = new Set<string>();

  function add(path: string): void {
    const stats = statsOf(path);
    if (!stats || seen.has(realpathSync(path))) return;
    if (seen.add(realpathSync(path)).size > MAX_FILES)
      throw new Refusal('InvalidInput', `The playbook ${playbook} has more than ${MAX_FILES} files beside it.`);
    if (stats.isDirectory()) {
      const names = namesIn(path);
      const isInstalled = COLLECTION.test(path) && names.includes(MANIFEST);
      return (isInstalled ? [MANIFEST] : names).forEach((name) => add(join(path, name)));
    }
    if (!stats.isFile()) return;
    const content = stats.size > MAX_READ_BYTES ? '' : readFileSync(path);
    hash.update(`${relative(base, path)}\0${stats.size}\0`).update(content);
    if (path === playbook || /\.ya?ml$/.test(path)) namedIn(content.toString(), [dirname(path), base]).forEach(add);
  }

  try {
    add(playbook);
    for (const root of [base, home]) for (const name of namesIn(root)) if (IMPLIED.test(name)) add(join(root, name));
  } catch (error) {
    if (error instanceof Refusal) throw error;
    throw new Refusal(
      'InvalidInput',
      `A file that the playbook ${playbook} may use cannot be read (${codeOf(error)}).`,
    );
  }
  return hash.digest('hex');
}

/** A variable in a file's name stands for every file that could fit. */
function namedIn(yaml: string, folders: string[]): string[] {
  const text = yaml
    .replace(/(^|\s)#.*/gm, '')
    .replace(/\{\{ *playbook_dir *\}\}/g, '.')
    .replace(VARIABLE, '*');
  const readsJson = /vars_files|include_vars/.test(text);
  const words = [...new Set(text.match(/[\w./*-]+/g))].filter(
    (word) =>
      !word.startsWith('/') && (SOURCE.test(word) || /(^|\/)roles\//.test(word) || (readsJson && /\.json$/.test(word))),
  );
  return words.flatMap((word) =>
    folders.flatMap((folder) => {
      const path = resolve(folder, word);
      if (!word.includes('*')) return path;
      const parts = word.slice(word.lastIndexOf('/') + 1).split('*');
      const fits = (name: string): boolean => name.startsWith(parts[0] ?? '') && name.endsWith(parts.at(-1) ?? '');
      const names = namesIn(dirname(path)).filter(fits);
      return names.map((name) => join(dirname(path), name));
    }),
  );
}

function namesIn(folder: string): string[] {
  const names = statsOf(folder)?.isDirectory() ? readdirSync(folder) : [];
  return names.filter((name) => !IGNORED.test(name)).sort();
}

function statsOf(path: string): Stats | undefined {
  try {
    return statSync(path);
  } catch {
    // Most words of a playbook name no file of the worker's.
    return undefined;
  }
}
