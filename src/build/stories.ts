import { readdirSync } from 'node:fs';
import { extname, join } from 'node:path';
import { operations } from '../operations';

export const WORKFLOWS_FOLDER = join(__dirname, '..', 'workflows');

/** For each operation, the one file in a folder of workflows/ that exports its name. So no list of them is kept. */
export function findStories(): { name: string; file: string }[] {
  const files = readdirSync(WORKFLOWS_FOLDER, { recursive: true, encoding: 'utf8' }).filter(
    (file) => /^(?!engine)[\w-]+[/\\]/.test(file) && extname(file) === extname(__filename),
  );
  return Object.keys(operations).map((name) => {
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- The files are known only now.
    const [file, ...others] = files.filter((each) => name in require(join(WORKFLOWS_FOLDER, each)));
    if (!file || others.length > 0) throw new Error(`Exactly one file in a folder of workflows/ must export ${name}.`);
    return { name, file };
  });
}
