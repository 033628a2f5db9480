import type { ConfigNode } from './file';

export const ENTRY_NAME = /^[a-z0-9][\w.-]{0,62}$/i;

export interface Entry {
  name: string;
  /** For its secrets, relative paths and errors. */
  node: ConfigNode;
}

/** The named entries of a section such as `commands`. Throws `ConfigError`. */
export function entriesIn(section: ConfigNode, max: number): Entry[] {
  if (section.keys.length > max) throw section.problem(`must have at most ${max} entries`);
  return section.keys.map((name) => {
    const node = section.at(name);
    if (!ENTRY_NAME.test(name)) throw node.problem('must be named with at most 63 letters, digits, ".", "_" and "-"');
    return { name, node };
  });
}
