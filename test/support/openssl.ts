import { execFileSync } from 'node:child_process';
import { onPath } from '../../src/dev/find-temporal';

const canRun = onPath('openssl') !== undefined || Boolean(process.env.CI);
if (!canRun) console.warn('Skipping a TLS test: no openssl on PATH.');

/** Node cannot make certificates, and the suite must pass on a machine that has only Node. */
export const testWithOpenssl = canRun ? test : test.skip;

/** A key and its self-signed certificate for 127.0.0.1, in one PEM text. */
export function loopbackPem() {
  const command = 'req -x509 -newkey rsa:2048 -nodes -keyout - -subj /CN=test -addext subjectAltName=IP:127.0.0.1';
  return execFileSync('openssl', command.split(' '), { encoding: 'utf8', stdio: 'pipe' });
}
