import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ApplicationFailure } from '@temporalio/common';
import { keepMasked, scrub } from '../../src/config/redaction';
import { hostAndPort, listenAddress } from '../../src/runtime/listen-address';
import { createLogger, logLevel } from '../../src/runtime/logger';
import { temporalSettings } from '../../src/runtime/temporal-settings';

const folder = mkdtempSync(join(tmpdir(), 'rackhand-test-'));
afterAll(() => rmSync(folder, { recursive: true }));

function withFile(toml: string) {
  writeFileSync(join(folder, 'temporal.toml'), toml);
  return { TEMPORAL_CONFIG_FILE: join(folder, 'temporal.toml') };
}

describe("Temporal's settings", () => {
  test('take empty variables and an empty file for absent', () => {
    const env = { ...withFile(''), TEMPORAL_ADDRESS: '', TEMPORAL_API_KEY: '', TEMPORAL_TASK_QUEUE: ' ' };
    expect(temporalSettings(env)).toEqual({
      connection: { address: 'localhost:7233' },
      namespace: 'default',
      taskQueue: 'rackhand',
    });
  });

  test('come from a profile, under the variables; an API key turns TLS on and is masked', () => {
    const file = withFile(
      '[profile.cloud]\naddress = "eu.example:7233"\nnamespace = "a"\napi_key = "key-of-a-profile"',
    );
    expect(temporalSettings({ ...file, TEMPORAL_PROFILE: 'cloud', TEMPORAL_NAMESPACE: 'b' })).toMatchObject({
      connection: { address: 'eu.example:7233', apiKey: 'key-of-a-profile', tls: true },
      namespace: 'b',
    });
    expect(scrub('key-of-a-profile')).toBe('[redacted]');
  });

  test.each(['true', 'True', 'yes', '1'])('turn TLS on for TEMPORAL_TLS=%s', (TEMPORAL_TLS) => {
    expect(temporalSettings({ TEMPORAL_TLS }).connection.tls).toBeTruthy();
  });

  test.each([
    [{ TEMPORAL_ADDRESS: 'https://temporal.example' }, /HOST:PORT/],
    [{ TEMPORAL_ADDRESS: 'temporal:99999' }, /HOST:PORT/],
    [{ RACKHAND_PAYLOAD_CODEC: 'gone.js' }, /RACKHAND_PAYLOAD_CODEC: .*gone.js cannot be loaded/],
    [{ RACKHAND_PAYLOAD_CODEC: join(__dirname, '../../package.json') }, /must export payloadCodecs/],
    [{ TEMPORAL_TLS: 'maybe' }, /TEMPORAL_TLS must be true or false/],
    [{ TEMPORAL_PROFILE: 'lost' }, /Profile 'lost' not found/],
    [{ TEMPORAL_API_KEY: 'two words' }, /API key must be/],
    [{ TEMPORAL_TLS_CLIENT_CERT_DATA: 'alone' }, /both a client certificate and its key/],
    [{ TEMPORAL_TLS_SERVER_CA_CERT_DATA: 'rubbish' }, /CA certificate is not valid/],
    [{ TEMPORAL_TLS_SERVER_CA_CERT_PATH: join(folder, 'lost.pem') }, /no such file.*lost\.pem/],
  ])('refuse bad values with their cause (%#)', (env, message) => {
    expect(() => temporalSettings(env)).toThrow(message);
  });

  test('name the line of a broken file without quoting it', () => {
    expect(() => temporalSettings(withFile('[profile.default]\napi_key = unquoted-secret'))).toThrow(
      /^Temporal's settings cannot be used: line 2 of the configuration file is not valid TOML\.$/,
    );
  });
});

describe('an address to listen on', () => {
  test.each([
    ['9464', '127.0.0.1:9464'],
    ['localhost:80', '127.0.0.1:80'],
    ['0.0.0.0:9464', '0.0.0.0:9464'],
    ['[::1]:9464', '[::1]:9464'],
  ])('reads %s as %s', (text, address) => {
    expect(hostAndPort(listenAddress({ PLACE: text }, 'PLACE')!)).toBe(address);
  });

  test('is off unless asked for', () => {
    expect([listenAddress({}, 'PLACE'), listenAddress({ PLACE: '' }, 'PLACE')]).toEqual([undefined, undefined]);
  });

  test.each(['0', '65536', ':9464', 'true', 'name:80', 'http://127.0.0.1:80'])('refuses %s', (text) => {
    expect(() => listenAddress({ PLACE: text }, 'PLACE')).toThrow(/^PLACE must be a port/);
  });
});

describe('the log', () => {
  function logged(message: string, fields: object) {
    let line = '';
    createLogger('INFO', { write: (text) => (line = text) }).warn(message, fields);
    return JSON.parse(line);
  }

  test('masks a secret in the message, in nested fields and in errors', () => {
    keepMasked('a-logged-secret');
    const line = logged('a-logged-secret', { deep: [{ key: 'a-logged-secret' }], error: new Error('a-logged-secret') });
    expect(line).toMatchObject({ msg: '[redacted]', deep: [{ key: '[redacted]' }], error: { message: '[redacted]' } });
    expect(JSON.stringify(line)).not.toContain('a-logged-secret');
  });

  test('keeps the stack of a bug, and drops that of a deliberate failure', () => {
    const line = logged('', { bug: new TypeError('oops'), refusal: ApplicationFailure.nonRetryable('no', 'Conflict') });
    expect(line.bug.stack).toContain('worker-settings.test');
    expect(line.refusal).toEqual({ type: 'Conflict', message: 'no' });
  });

  test('escapes direction marks and C1 controls, and loses nothing', () => {
    const reason = 'a\u202eb\u009b2J\u0085\u2066\u200f\u2028';
    let line = '';
    createLogger('ERROR', { write: (text) => (line = text) }).info(reason, { audit: true, reason, [reason]: 1 });
    expect(line).toMatch(/^[ -~]+\n$/);
    expect(JSON.parse(line)).toMatchObject({ msg: reason, reason, [reason]: 1 });
  });

  test.each([
    ['core', 'Query not found when attempting to respond to it', 'debug'],
    ['core', 'Task not found when completing', 'debug'],
    ['core', 'Activity not found on completion. This may happen if the activity has already been cancelled', 'debug'],
    ['core', 'Network error while completing activity', 'warn'],
    ['activity', 'Task not found when completing', 'warn'],
  ])('takes a warning of the %s, "%s", for %s', (sdkComponent, message, level) => {
    const levels: string[] = [];
    for (const threshold of ['DEBUG', 'INFO'] as const)
      createLogger(threshold, { write: (text) => levels.push(JSON.parse(text).level) }).warn(message, { sdkComponent });
    expect(levels).toEqual(level === 'debug' ? ['debug'] : ['warn', 'warn']);
  });

  test('refuses an unknown level', () => {
    expect(() => logLevel({ RACKHAND_LOG_LEVEL: 'loud' })).toThrow(/one of trace, debug, info, warn, error/);
  });
});
