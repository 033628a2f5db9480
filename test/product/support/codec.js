// A site's payload codec. It binds each payload to its workflow, so one that is read in the wrong context fails.
const { createCipheriv, createDecipheriv, randomBytes } = require('node:crypto');
const { serialize, deserialize } = require('node:v8');

class Codec {
  #key = Buffer.alloc(32, 7);

  async encode(payloads, context) {
    return payloads.map(({ metadata, data }) => {
      const iv = randomBytes(12);
      const cipher = createCipheriv('aes-256-gcm', this.#key, iv).setAAD(Buffer.from(context.workflowId));
      const sealed = Buffer.concat([cipher.update(serialize({ metadata, data })), cipher.final()]);
      return { metadata: { encoding: Buffer.from('binary/encrypted'), iv, tag: cipher.getAuthTag() }, data: sealed };
    });
  }

  async decode(payloads, context) {
    return payloads.map(({ metadata: { iv, tag }, data }) => {
      const cipher = createDecipheriv('aes-256-gcm', this.#key, iv).setAAD(Buffer.from(context.workflowId));
      return deserialize(Buffer.concat([cipher.setAuthTag(tag).update(data), cipher.final()]));
    });
  }
}

exports.payloadCodecs = [new Codec()];
