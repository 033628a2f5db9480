import { json, type Reply } from '../core';
import { boot, contact, isControllable, refusalOf } from './bmc';
import { requireAdmin, requireUnlocked, type Call, type Operations } from './call';
import { invalidFields, refuse } from './form';
import type { Machine, Status } from './model';
import { commission, updateMachine } from './registration';
import { machineView } from './views';

const RELEASABLE: Status[] = [
  'Reserved',
  'Deployed',
  'Broken',
  'Deploying',
  'Allocated',
  'Failed deployment',
  'Releasing failed',
  'Failed disk erasing',
];
const COMMISSIONABLE: Status[] = ['New', 'Failed commissioning', 'Ready', 'Broken'];
const ABORTS: Partial<Record<Status, [to: Status, event: string]>> = {
  Deploying: ['Allocated', 'User aborting deployment'],
  Commissioning: ['New', 'User aborting node commissioning'],
  Testing: ['New', 'User aborting node testing'],
  'Disk erasing': ['Failed disk erasing', 'User aborting disk erase'],
};

type Action = (call: Call, machine: Machine) => void;

function show({ site }: Call, machine: Machine): Reply {
  return json(200, machineView(machine, site.settings));
}

/** Most actions are barred by a lock, and answer with the machine. */
function action(act: Action): Operations<Machine>[string] {
  return (call, machine) => {
    requireUnlocked(machine);
    act(call, machine);
    return show(call, machine);
  };
}

function logRequest({ site, user, form }: Call, machine: Machine, type: string): void {
  site.logRequest(machine, type, user.name, form.get('comment'));
}

function readUserData({ form }: Call): string | null {
  const encoded = form.get('user_data');
  return encoded === undefined ? null : Buffer.from(encoded, 'base64').toString();
}

function deploy(call: Call, machine: Machine): void {
  const { site, lifecycle, form, user } = call;
  if (machine.status !== 'Ready' && machine.status !== 'Allocated') {
    throw refuse(409, `Can't deploy a machine that is in the '${machine.status}' state`);
  }
  const series = (form.get('distro_series') || site.settings.series[0] || '').replace(/^ubuntu\//, '');
  if (!site.settings.series.includes(series)) {
    const choices = ["''", ...site.settings.series.map((each) => `'ubuntu/${each}'`).sort()].join(', ');
    throw invalidFields({
      distro_series: [`'${series}' is not a valid distro_series.  It should be one of: ${choices}.`],
    });
  }
  if (machine.status === 'Ready') lifecycle.allocate(machine, user.name, form.get('agent_name'), form.get('comment'));
  machine.userData = readUserData(call);
  const fault = lifecycle.deploy(machine, user.name, series, form.get('comment'));
  if (fault) throw refusalOf(fault);
}

function release({ site: { settings }, lifecycle, form, user }: Call, machine: Machine): void {
  if (machine.status === 'Ready' || machine.status === 'Releasing') return;
  if (!RELEASABLE.includes(machine.status)) {
    throw refuse(409, `Machine cannot be released in its current state ('${machine.status}').`);
  }
  // Up to 3.4 an option that is left out falls back to the site's setting. Later it is off.
  const fallsBack = /^3\.[0-4]\./.test(settings.version);
  const method = {
    secure: form.flag('secure_erase', fallsBack && settings.eraseMethod.secure),
    quick: form.flag('quick_erase', fallsBack && settings.eraseMethod.quick),
  };
  const erases = form.flag('erase') || settings.eraseOnRelease;
  const fault = lifecycle.release(machine, user.name, erases ? method : undefined, form.get('comment'));
  if (fault) throw refusalOf(fault);
}

function abort(call: Call, machine: Machine): void {
  const [status, event = ''] = ABORTS[machine.status] ?? [];
  if (!status) throw refuse(409, `Cannot abort in current state: node ${machine.id} is in state ${machine.status}.`);
  logRequest(call, machine, event);
  if (machine.status === 'Commissioning') machine.commissioningResult = 'Aborted';
  if (status === 'New') call.site.endTenancy(machine, 'abort');
  call.site.setStatus(machine, status, 'abort');
  call.site.setPower(machine, 'off', 'abort');
}

function markBroken(call: Call, machine: Machine): void {
  const { lifecycle, form, user } = call;
  if (machine.owner !== user.name) throw refuse(403);
  logRequest(call, machine, 'User marking node broken');
  machine.errorDescription = form.get('comment') ?? '';
  lifecycle.markBroken(machine);
}

function makeReady(from: Status, event: string, refusal: string): Action {
  return (call, machine) => {
    requireAdmin(call);
    if (machine.status !== from) throw refuse(409, refusal);
    logRequest(call, machine, event);
    machine.errorDescription = '';
    call.site.endTenancy(machine, event);
    call.lifecycle.becomeReady(machine, event);
  };
}

function setLock(call: Call, machine: Machine, locked: boolean): Reply {
  if (machine.locked === locked) throw refuse(409, locked ? 'Machine is already locked' : 'Machine is not locked');
  if (locked && machine.status !== 'Deployed' && machine.status !== 'Deploying') {
    throw refuse(409, "Can't lock, node is not deployed or deploying");
  }
  logRequest(call, machine, locked ? 'User locking node' : 'User unlocking node');
  machine.locked = locked;
  return show(call, machine);
}

function annotate({ form, user }: Call, machine: Machine): void {
  if (machine.owner !== user.name) throw refuse(409, "Can't set workload annotations: it hasn't been allocated.");
  const given = Object.fromEntries(form.keys().map((key) => [key, form.get(key) ?? '']));
  const merged = Object.entries({ ...machine.annotations, ...given });
  machine.annotations = Object.fromEntries(merged.filter(([, value]) => value !== ''));
}

async function powerOn(call: Call, machine: Machine): Promise<Reply> {
  requireUnlocked(machine);
  if (machine.owner === null) throw refuse(409, "Can't start node: it hasn't been allocated.");
  if (machine.status === 'Allocated') return action(deploy)(call, machine);
  logRequest(call, machine, 'User powering up node');
  machine.userData = readUserData(call);
  return afterBmc(call, machine, 'Failed to power on node', () => boot(call.site, machine, 'power_on'));
}

async function powerOff(call: Call, machine: Machine): Promise<Reply> {
  requireUnlocked(machine);
  if (!isControllable(machine)) return json(200, null);
  logRequest(call, machine, 'User powering down node');
  return afterBmc(call, machine, 'Failed to power off node', () => {
    call.site.log(machine, 'INFO', 'Powering off');
    const asks = call.form.get('stop_mode') === 'soft' && machine.powerType === 'ipmi';
    if (asks && call.site.bmcOf(machine)?.ignoresShutdown) return;
    call.site.setPower(machine, 'off', asks ? 'shutdown' : 'power_off');
  });
}

/** Replies only when the BMC has answered, with a body that was built before. */
async function afterBmc(call: Call, machine: Machine, failureEvent: string, then: () => void): Promise<Reply> {
  const stale = show(call, machine);
  const fault = await contact(call.site, machine);
  if (fault) {
    machine.powerState = 'error';
    call.site.log(machine, 'ERROR', failureEvent, fault.message);
    throw refusalOf(fault);
  }
  then();
  return stale;
}

async function queryPower(call: Call, machine: Machine): Promise<Reply> {
  const fault = await contact(call.site, machine);
  if (fault?.status === 503) machine.powerState = 'unknown';
  if (fault) throw refusalOf(fault);
  machine.powerState = call.site.bmcOf(machine)?.power ?? 'unknown';
  return json(200, { state: machine.powerState });
}

export const machineOperations: Operations<Machine> = {
  GET: show,
  PUT: updateMachine,
  DELETE: (call, machine) => {
    requireAdmin(call);
    requireUnlocked(machine);
    call.site.remove(machine, 'delete');
    return json(204);
  },
  'GET query_power_state': queryPower,
  'GET power_parameters': (call, machine) => {
    requireAdmin(call);
    return json(200, machine.powerParameters);
  },
  'POST commission': (call, machine) => {
    requireAdmin(call);
    requireUnlocked(machine);
    if (!COMMISSIONABLE.includes(machine.status) || (machine.macs.length === 0 && machine.powerType !== 'ipmi')) {
      throw invalidFields({ __all__: ['Commission is not available because of the current state of the node.'] });
    }
    return commission(call, machine);
  },
  'POST deploy': action(deploy),
  'POST release': action(release),
  'POST abort': action(abort),
  'POST mark_broken': action(markBroken),
  'POST mark_fixed': action(makeReady('Broken', 'User marking node fixed', "Can't mark a non-broken node as 'Ready'.")),
  'POST override_failed_testing': action(
    makeReady('Failed testing', "User overrode 'Failed testing' status", 'Unable to override node status.'),
  ),
  'POST set_workload_annotations': action(annotate),
  'POST lock': (call, machine) => setLock(call, machine, true),
  'POST unlock': (call, machine) => setLock(call, machine, false),
  'POST power_on': powerOn,
  'POST power_off': powerOff,
};
