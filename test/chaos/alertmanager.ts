import { randomUUID } from 'node:crypto';
import { json, param, type Request, Router, type Sandbox } from '../../src/sandbox';
import { note } from './stories/story';

export const ALERTMANAGER = 'alertmanager';

interface Silence {
  id: string;
  comment: string;
  endsAt: string;
  status: { state: 'active' | 'expired' };
}

/** Alertmanager's silences as a service of the sandbox, so that its calls meet the faults and enter the journal. */
export async function startAlertmanager(sandbox: Sandbox) {
  const silences = new Map<string, Silence>();

  function post(request: Request) {
    const posted = request.body as Silence;
    // An update to an expired silence makes a new one.
    const id = silences.get(posted.id)?.status.state === 'active' ? posted.id : randomUUID();
    silences.set(id, { ...posted, id, status: { state: 'active' } });
    request.resource = id;
    note(sandbox, id, { endsAt: posted.endsAt });
    return json(200, { silenceID: id });
  }

  function expire(request: Request) {
    const silence = silences.get(param(request, 'id'));
    if (!silence) return json(404);
    if (silence.status.state === 'active') note(sandbox, silence.id, { endsAt: new Date().toISOString() });
    silence.status.state = 'expired';
    return json(200);
  }

  const router = new Router()
    .on('GET', '/api/v2/silences', () => json(200, [...silences.values()]))
    .on('POST', '/api/v2/silences', post)
    .on('DELETE', '/api/v2/silence/:id', expire);
  return (await sandbox.core.serve({ name: ALERTMANAGER, router })).url;
}
