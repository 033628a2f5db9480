import { codeOf } from '../../config/errors';
import { scrub } from '../../config/redaction';
import { messageOf, oneLine } from '../../contract/text';
import { CallFailure } from '../errors';

const NEVER_SENT = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH|ENETUNREACH|UND_ERR_CONNECT_TIMEOUT)$/;

interface Circumstances {
  /** The setting that takes a CA's certificate. */
  caSetting?: string;
  /** A host name that does not resolve is an outage, not a mistake. */
  hostMayReturn?: boolean;
}

/** The failure of a request that got no whole reply, with a remedy where waiting will not help. */
export function connectionFailure(subject: string, error: unknown, circumstances: Circumstances): CallFailure {
  const code = codeOf(error) ?? '';
  const words = messageOf(error) || code;
  // OpenSSL's message is a dump of its error queue.
  const cause = code.startsWith('ERR_SSL_') ? code : oneLine(scrub(words), 200);
  const remedy = remedyFor(code, words, circumstances);
  const message = `${subject} failed: ${cause}`;
  if (!remedy) return new CallFailure(message, { harmless: NEVER_SENT.test(code) });
  return new CallFailure(`${message}; ${remedy}`, { harmless: true, lasting: true });
}

function remedyFor(code: string, words: string, { caSetting, hostMayReturn }: Circumstances): string | undefined {
  if (/^ERR_SSL_.*ALERT_(.*CERTIFICATE|UNKNOWN_CA)/.test(code))
    return 'give a client certificate that the server accepts';
  if (/^ERR_SSL_(WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG)$/.test(code)) {
    return 'that port does not speak TLS, so correct the port or use http://';
  }
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID') return 'use an address that the certificate names';
  if (/^CERT_(HAS_EXPIRED|NOT_YET_VALID)$/.test(code)) return "renew the certificate, or correct the worker's clock";
  if (/CERT|LEAF_SIGNATURE|^INVALID_(CA|PURPOSE)$/.test(code)) {
    return `to trust it, name its CA's certificate in ${caSetting ?? 'NODE_EXTRA_CA_CERTS'}`;
  }
  if (code === 'ENOTFOUND' && !hostMayReturn) return "correct the host name, or the worker's DNS";
  if (/^Proxy (response \(40[37]\)|Authentication Required)/.test(words)) {
    return "correct the proxy's credentials in HTTPS_PROXY or HTTP_PROXY, or list the host in NO_PROXY";
  }
  return undefined;
}
