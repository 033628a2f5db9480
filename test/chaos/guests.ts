import { json, param, type Request, Router, type Sandbox, text } from '../../src/sandbox';
import type { Truth } from './evidence';
import type { Random } from './random';
import { note } from './stories/story';

export const GUEST = 'guest';
/** The command that never succeeds. */
export const FAILING = 'failing';
/** The before and the after command of the `command` hook. */
export const [LEAVE, RETURN] = ['leave', 'return'];
export const isHookCommand = (name: unknown) => name === LEAVE || name === RETURN;
export const CHECKS = ['serving', 'outdated', 'needs-reboot'];

/**
 * The systems on the sites' machines, which commands and checks reach with curl. A system is `sick` after a command that
 * failed, or at times after a boot. Only a check can see that, so it happens only where one is hooked.
 */
export async function startGuests(sandbox: Sandbox, random: Random) {
  const { core, journal } = sandbox;
  const machines = new Map<string, Truth>();
  const fails = (id: string, step: string) => core.failureHook?.(id, step) ?? false;
  const sicken = (id: string) => machines.get(id)!.hooks?.includes('check') && note(sandbox, id, { guest: 'sick' });

  journal.listen((record) => {
    if (record.kind !== 'change') return;
    const { resource: id, field, to, cause } = record;
    if (field === 'site') machines.set(id, {});
    const machine = machines.get(id);
    if (!machine) return;
    machine[field] = to;
    if (field !== 'power' || to !== 'on' || cause === 'added' || cause === 'mended') return;
    machine.needsReboot = undefined;
    if (!fails(id, 'boot')) return;
    sicken(id);
    if (random.chance(0.5)) core.scheduler.after(1500, () => note(sandbox, id, { guest: 'well' }));
  });

  async function run(request: Request) {
    const [id, name] = [param(request, 'id'), param(request, 'name')];
    const machine = machines.get(id)!;
    const isHook = isHookCommand(name);
    await core.scheduler.sleep(isHook ? 20 : random.between(100, 900));
    // The hook stands for a load balancer, which answers while the machine is off.
    const failed = name === FAILING || (!isHook && machine.power !== 'on') || fails(id, 'command');
    Object.assign(request.notes, { command: name, endedAt: Date.now(), failed });
    if (failed && !isHook) sicken(id);
    if (!failed && !isHook) Object.assign(machine, { upgraded: 'yes', needsReboot: random.pick(['yes', 'yes', null]) });
    return json(failed ? 500 : 200);
  }

  function check(request: Request) {
    const { power, guest, upgraded, needsReboot } = machines.get(param(request, 'id'))!;
    const answers = { serving: power === 'on' && guest !== 'sick', outdated: !upgraded, 'needs-reboot': needsReboot };
    return text(200, answers[param(request, 'name') as keyof typeof answers] ? 'yes' : 'no');
  }

  const router = new Router().on('POST', '/:id/commands/:name', run).on('GET', '/:id/checks/:name', check);
  const { url } = await core.serve({ name: GUEST, router });
  const curl = 'curl --silent --show-error --fail --user-agent "$SENDER"';
  return {
    /** The entries for rackhand.yaml. */
    command: (name: string, edition: string) => ({
      exec: ['sh', '-c', `${curl} --request POST "$0"`, `${url}/{id}/commands/${name}?edition=${edition}`],
      timeout: '20s',
    }),
    check: (name: string) => ({ exec: ['sh', '-c', `test "$(${curl} "$0")" = yes`, `${url}/{id}/checks/${name}`] }),
  };
}
