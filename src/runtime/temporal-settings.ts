import { createPrivateKey, X509Certificate } from 'node:crypto';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import type { ConnectionOptions } from '@temporalio/client';
import type { DataConverter, PayloadCodec } from '@temporalio/common';
import { type ClientConfigProfile, loadClientConfigProfile, toClientOptions } from '@temporalio/envconfig';
import { z } from 'zod';
import type { Environment } from '../config/environment';
import { ConfigError } from '../config/errors';
import { keepMasked } from '../config/redaction';
import { bool, token } from '../config/values';
import { DEFAULT_TASK_QUEUE } from '../contract/task-queue';
import { messageOf, oneLine } from '../contract/text';

const ADDRESS = /^(?:[\w.-]+|\[[\da-f:.]+\])(?::(\d{1,5}))?$/i;

/** One page of a fleet's history can pass gRPC's default of 4 MiB. */
export const largeReplies = { 'grpc.max_receive_message_length': 128 * 2 ** 20 };

export interface TemporalSettings {
  connection: Pick<ConnectionOptions, 'tls' | 'metadata'> & { address: string; apiKey?: string };
  namespace: string;
  taskQueue: string;
  dataConverter?: DataConverter;
}

/** Reads the Temporal CLI's variables and profiles. Throws `ConfigError`, with no secret in it. */
export function temporalSettings(env: Environment): TemporalSettings {
  const variables = variablesOf(env);
  const profile = explained(() => profileOf(variables));
  const { connectionOptions, namespace } = explained(() => toClientOptions(profile));
  const { tls, metadata } = connectionOptions;
  if (!profile.tls?.clientCert !== !profile.tls?.clientKey) {
    throw new ConfigError("Temporal's TLS settings need both a client certificate and its key, or neither.");
  }
  if (tls && tls !== true) {
    checkPem('client certificate', tls.clientCertPair?.crt, (pem) => new X509Certificate(pem));
    checkPem('client key', tls.clientCertPair?.key, createPrivateKey);
    checkPem('CA certificate', tls.serverRootCACertificate, (pem) => new X509Certificate(pem));
  }
  const apiKey = token.optional().safeParse(profile.apiKey);
  if (!apiKey.success) throw new ConfigError("Temporal's API key must be printable ASCII with no spaces inside.");
  if (profile.grpcMeta?.authorization) keepMasked(profile.grpcMeta.authorization);
  return {
    connection: { address: addressOf(profile), apiKey: apiKey.data, tls, metadata },
    namespace: namespace || 'default',
    taskQueue: variables.TEMPORAL_TASK_QUEUE ?? DEFAULT_TASK_QUEUE,
    dataConverter: variables.RACKHAND_PAYLOAD_CODEC ? dataConverterFrom(variables.RACKHAND_PAYLOAD_CODEC) : undefined,
  };
}

/** envconfig takes an empty variable for a value, and `TEMPORAL_TLS=True` for "off". */
function variablesOf(env: Environment): Record<string, string> {
  const variables: Record<string, string> = {};
  for (const [name, value] of Object.entries(env)) if (value?.trim()) variables[name] = value.trim();
  if (variables.TEMPORAL_TLS === undefined) return variables;
  const tls = bool.safeParse(variables.TEMPORAL_TLS);
  if (!tls.success) throw new ConfigError('TEMPORAL_TLS must be true or false.');
  return { ...variables, TEMPORAL_TLS: String(tls.data) };
}

function profileOf(overrideEnvVars: Record<string, string>): ClientConfigProfile {
  try {
    return loadClientConfigProfile({ overrideEnvVars });
  } catch (error) {
    // envconfig trips over a file with no profiles, which the CLI accepts.
    if (!(error instanceof TypeError)) throw error;
    if (overrideEnvVars.TEMPORAL_PROFILE) throw new Error('the configuration file has no profiles', { cause: error });
    return loadClientConfigProfile({ overrideEnvVars, disableFile: true });
  }
}

function explained<Value>(read: () => Value): Value {
  try {
    return read();
  } catch (error) {
    // The TOML parser's own message quotes the file.
    const { line } = error as { line?: number };
    const cause = line ? `line ${line} of the configuration file is not valid TOML` : oneLine(messageOf(error));
    throw new ConfigError(`Temporal's settings cannot be used: ${cause}.`);
  }
}

function checkPem(what: string, pem: Uint8Array | undefined, parse: (pem: Buffer) => unknown): void {
  try {
    if (pem) parse(Buffer.from(pem));
  } catch {
    throw new ConfigError(`Temporal's TLS ${what} is not valid, unencrypted PEM.`);
  }
}

function addressOf({ address = 'localhost' }: ClientConfigProfile): string {
  const match = ADDRESS.exec(address);
  const port = Number(match?.[1] ?? 7233);
  if (!match || port < 1 || port > 65_535) {
    throw new ConfigError("Temporal's address (TEMPORAL_ADDRESS) must be HOST:PORT, with no scheme or path.");
  }
  return match[1] === undefined ? `${address}:${port}` : address;
}

const method = z.custom((value) => typeof value === 'function');
const codecModule = z.object({ payloadCodecs: z.array(z.object({ encode: method, decode: method })).min(1) });

/** Loads the site's own module. Throws `ConfigError`, since going on without it would store plain text. */
function dataConverterFrom(file: string): DataConverter {
  const path = resolve(file);
  const problem = (cause: string): Error => new ConfigError(`RACKHAND_PAYLOAD_CODEC: ${path} ${cause}.`);
  let loaded: unknown;
  try {
    loaded = createRequire(path)(path);
  } catch (error) {
    throw problem(`cannot be loaded: ${oneLine(messageOf(error).split('\n')[0] ?? '')}`);
  }
  if (!codecModule.safeParse(loaded).success) {
    throw problem('must export payloadCodecs, a list of objects with the methods encode and decode');
  }
  // Not the parsed copy, whose methods would lose their `this`.
  return { payloadCodecs: (loaded as { payloadCodecs: PayloadCodec[] }).payloadCodecs };
}
