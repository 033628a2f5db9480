const { createReadStream, statSync } = require('node:fs');
const { join } = require('node:path');
const { createInterface } = require('node:readline');
const { exec, sleep, timed } = require('./measure');

const SCRIPT = join(__dirname, '..', 'test', 'lab', 'openstack-lab');

async function call({ url, headers }, method, path, body) {
  const reply = await fetch(url + path, { method, headers, body: JSON.stringify(body) });
  const text = await reply.text();
  if (!reply.ok) throw new Error(`${method} ${url}${path}: ${reply.status} ${text}`);
  return text && JSON.parse(text);
}

/** Uses the lab that is up in LAB_DIR, or else brings one up for this row. */
async function openLab(stage) {
  const isUp =
    process.env.LAB_DIR &&
    (await exec(SCRIPT, ['status']).then(
      () => true,
      () => false,
    ));
  const folder = isUp ? process.env.LAB_DIR : join(stage.folder, 'lab');
  const env = { ...process.env, LAB_DIR: folder };
  const command = async (...args) => (await exec(SCRIPT, args, { env })).stdout.trim();
  if (!isUp) {
    stage.onClose(() => command('down'));
    await command('up', 'nova');
  }
  const settings = Object.fromEntries(
    [...(await command('env')).matchAll(/(\w+)=(\S+)/g)].map((match) => match.slice(1)),
  );
  const isCredential = ([name]) => name.startsWith('OS_') && name !== 'OS_CLIENT_CONFIG_FILE';
  const credentials = Object.fromEntries(Object.entries(settings).filter(isCredential));
  const headers = { 'x-auth-token': await command('token'), 'user-agent': 'bench-script' };
  const log = join(folder, 'log', 'access.jsonl');
  stage.useCloud(credentials);

  const novaAccess = { url: settings.LAB_NOVA_URL, headers };
  return {
    credentials,
    nova: (method, path) => call(novaAccess, method, path),
    seed: async (kind, count) => (await command('seed', kind, String(count))).split('\n'),

    /** Times one side's work, and counts the requests that the lab logged from that side. */
    async observe(side, work) {
      const start = statSync(log).size;
      const seconds = await timed(work);
      // A request is logged after its reply.
      await sleep(300);
      let requests = 0;
      for await (const line of createInterface({ input: createReadStream(log, { start }) })) {
        if (
          line
            .match(/"client": "([^"]*)"/)?.[1]
            .toLowerCase()
            .includes(side)
        )
          requests++;
      }
      return { [`${side}Seconds`]: seconds, [`${side}Requests`]: requests };
    },
  };
}

module.exports = { openLab };
