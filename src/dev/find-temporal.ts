import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { messageOf, oneLine } from '../contract/text';
import { isExecutable } from '../providers/commands/program';

const INSTALL_HELP =
  'Install it (https://docs.temporal.io/cli#install, or `brew install temporal`) and put it on PATH, ' +
  'or name the program in RACKHAND_TEMPORAL_CLI.';

export interface FindOptions {
  env?: NodeJS.ProcessEnv;
  /** Where a copy that had to be fetched is kept. */
  cacheDir?: string;
  say?: (line: string) => void;
  /** The last resort: puts the program into this folder. The SDK's download by default. */
  download?: (folder: string) => Promise<void>;
}

/** The Temporal CLI, which holds the dev server: from a setting, PATH, the cache, conda-forge, or the SDK's download. */
export async function findTemporal(options: FindOptions = {}): Promise<string> {
  const { env = process.env, cacheDir = join(process.cwd(), '.rackhand', 'cache'), say = () => undefined } = options;
  const named = env.RACKHAND_TEMPORAL_CLI;
  if (named && isExecutable(named)) return resolve(named);
  if (named) throw new Error(`RACKHAND_TEMPORAL_CLI names ${named}, which is not a program.`);

  const condaDir = join(cacheDir, 'temporal-conda');
  const downloadDir = join(cacheDir, 'temporal-download');
  const cached = (): string | undefined => {
    const downloads = existsSync(downloadDir) ? readdirSync(downloadDir) : [];
    const whole = downloads.filter((name) => !name.endsWith('.downloading')).map((name) => join(downloadDir, name));
    return [join(condaDir, 'bin', 'temporal'), ...whole].find(isExecutable);
  };
  const present = onPath('temporal', env) ?? cached();
  if (present) return present;

  const micromamba = onPath('micromamba', env);
  const sources: [string, (() => Promise<unknown>) | undefined][] = [
    ['conda-forge', micromamba === undefined ? undefined : () => installFromConda(micromamba, condaDir, env)],
    ["the Temporal SDK's download", () => (options.download ?? download)(downloadDir)],
  ];
  const problems: string[] = [];
  for (const [source, fetch] of sources) {
    if (!fetch) continue;
    say(`Fetching the Temporal CLI from ${source} into ${cacheDir}`);
    await fetch().catch((error: unknown) => problems.push(`${source}: ${oneLine(messageOf(error), 200)}`));
    const fetched = cached();
    if (fetched) return fetched;
  }
  throw new Error(`The Temporal CLI was not found and could not be fetched (${problems.join('; ')}). ${INSTALL_HELP}`);
}

export function onPath(program: string, env: NodeJS.ProcessEnv = process.env): string | undefined {
  const name = process.platform === 'win32' ? `${program}.exe` : program;
  const folders = (env.PATH ?? '').split(delimiter).filter(Boolean);
  return folders.map((folder) => join(folder, name)).find(isExecutable);
}

function installFromConda(micromamba: string, prefix: string, env: NodeJS.ProcessEnv): Promise<unknown> {
  const args = ['create', '--yes', '--quiet', '--prefix', prefix, '--channel', 'conda-forge', 'temporalio-cli'];
  return promisify(execFile)(micromamba, args, { env }).catch((error: Error & { stderr?: string }) => {
    throw new Error(error.stderr?.trim() || error.message);
  });
}

/** The SDK downloads the CLI only on the way to starting a server. */
async function download(downloadDir: string): Promise<void> {
  mkdirSync(downloadDir, { recursive: true });
  const { TestWorkflowEnvironment } = await import('@temporalio/testing');
  const executable = { type: 'cached-download', downloadDir } as const;
  const environment = await TestWorkflowEnvironment.createLocal({ server: { executable } });
  await environment.teardown();
}
