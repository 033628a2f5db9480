/** What a plug-in or an identity provider hands out. Without `expiresAt`, it serves until it is refused. */
export interface Login {
  token?: string;
  cert?: string;
  key?: string;
  expiresAt?: number;
}
