import { execFile } from 'node:child_process';
import { basename } from 'node:path';
import { z } from 'zod';
import { echoesOf } from '../../config/echoes';
import { scrub } from '../../config/redaction';
import { SECOND } from '../../contract/duration';
import type { Login } from './login';
import type { Cluster, Exec } from './kubeconfig';

const LIMIT_MS = 30 * SECOND;
const FLAG = /^(-\w|--[a-z-]+)$/;

const execCredential = z.object({
  status: z.object({
    token: z.string().optional(),
    clientCertificateData: z.string().optional(),
    clientKeyData: z.string().optional(),
    expirationTimestamp: z.iso.datetime({ offset: true }).nullish(),
  }),
});

/** Runs a kubeconfig's `exec` as kubectl does where there is no terminal. */
export async function runPlugIn(exec: Exec, cluster: Cluster, ca: string | undefined): Promise<Login> {
  const clusterInfo = {
    server: cluster.server,
    'tls-server-name': cluster.serverName,
    'insecure-skip-tls-verify': cluster.insecure,
    'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
    'proxy-url': cluster.proxy,
    config: cluster.execConfig ?? null,
  };
  const spec = { interactive: false, cluster: exec.provideClusterInfo ? clusterInfo : undefined };
  const output = await outputOf(exec, JSON.stringify({ kind: 'ExecCredential', apiVersion: exec.apiVersion, spec }));
  const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp } = statusIn(output) ?? {};
  if (!token && !(cert && key)) throw new Error('the plug-in printed no ExecCredential with a token or a certificate');
  return { token, cert, key, expiresAt: expirationTimestamp ? Date.parse(expirationTimestamp) : undefined };
}

function outputOf(exec: Exec, info: string): Promise<string> {
  const own = Object.fromEntries(exec.env.map(({ name, value }) => [name, value]));
  const env = { ...process.env, ...own, KUBERNETES_EXEC_INFO: info };
  return new Promise((resolve, reject) => {
    const child = execFile(
      exec.command,
      exec.args,
      { env, timeout: LIMIT_MS, killSignal: 'SIGKILL' },
      (error, stdout, stderr) => {
        if (!error) return resolve(stdout);
        // Node's own message quotes the arguments.
        const plugIn = `the plug-in ${basename(exec.command)}`;
        if (error.code === 'ENOENT') reject(new Error(`${plugIn} is not installed. ${exec.installHint ?? ''}`));
        else if (error.killed) reject(new Error(`${plugIn} gave no answer within ${LIMIT_MS / SECOND} s`));
        else reject(new Error(`${plugIn} ended with ${error.code ?? error.signal}: ${withoutSettings(stderr, exec)}`));
      },
    );
    child.stdin?.end();
  });
}

function statusIn(output: string): z.output<typeof execCredential>['status'] | undefined {
  try {
    return execCredential.parse(JSON.parse(output)).status;
  } catch {
    // The parser's own message quotes what the plug-in printed.
    return undefined;
  }
}

/** Nothing tells which of a plug-in's arguments and variables are secret, so all of them are masked in its output. */
function withoutSettings(words: string, { args, env }: Exec): string {
  const values = [...args.filter((arg) => !FLAG.test(arg)), ...env.map(({ value }) => value)].flatMap((value) => [
    value,
    value.replace(/^(-\w|[^=]*=)/, ''),
    // One argument may be a whole script.
    ...[...value.matchAll(/(?:pass|secret|token|key)[\w-]*[=:\s]+["']?([^\s"';]+)/gi)].map(([, secret = '']) => secret),
  ]);
  const forms = values.filter(({ length }) => length > 2).flatMap(echoesOf);
  const pattern = forms.sort((a, b) => b.length - a.length).map((form) => form.replace(/[^\w\s]/g, '\\$&'));
  return forms.length === 0 ? words : scrub(words).replace(new RegExp(pattern.join('|'), 'g'), '[redacted]');
}
