import { createHash, randomBytes, scrypt } from 'node:crypto';
import { LRUCache } from 'lru-cache';

const FORMAT = /^scrypt\$([\w-]{22})\$[\w-]{43}$/;
const MAX_CACHED = 20_000;

export interface Credentials {
  username: string;
  password: string;
}

/**
 * Ironic masks the passwords that it returns, so only a digest kept beside one can tell that the secret has changed.
 * Anyone who reads the node sees the digest, so it is salted and slow; hosts that share a secret share the work.
 */
export class SecretDigests {
  private readonly salts = new LRUCache<string, string>({ max: MAX_CACHED });
  private readonly digests = new LRUCache<string, Promise<string>>({ max: MAX_CACHED });

  of(secretName: string, credentials: Credentials): Promise<string> {
    const salt = this.salts.get(secretName) ?? randomBytes(16).toString('base64url');
    this.salts.set(secretName, salt);
    return this.digest(salt, credentials);
  }

  /** Undefined if `stored` is no digest of ours. */
  async matches(stored: unknown, credentials: Credentials): Promise<boolean | undefined> {
    const salt = typeof stored === 'string' ? FORMAT.exec(stored)?.[1] : undefined;
    return salt === undefined ? undefined : stored === (await this.digest(salt, credentials));
  }

  private digest(salt: string, { username, password }: Credentials): Promise<string> {
    const secret = JSON.stringify([username, password]);
    const key = createHash('sha256').update(salt).update(secret).digest('base64');
    const digest =
      this.digests.get(key) ??
      new Promise<string>((resolve, reject) => {
        scrypt(secret, salt, 32, { N: 2 ** 14, r: 8, p: 1 }, (error, hash) => {
          if (!error) return resolve(`scrypt$${salt}$${hash.toString('base64url')}`);
          this.digests.delete(key);
          reject(error);
        });
      });
    this.digests.set(key, digest);
    return digest;
  }
}
