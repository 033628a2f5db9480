import { remember } from '../../config/redaction';
import type { HostProvisioned } from '../../model/stored/goal';
import { type Facts, type ProviderFailure, sentStep, type SentSteps } from '../../model/stored/observation';
import type { LiveNext, LiveObservation, PerformableStep } from '../cloud';
import { unlessRefused } from '../errors';
import type { Reply } from '../http/reply';
import { noEffects, reached, refuse, step, waitFor } from '../next';
import { markedWith, unlessTenancyIsFree } from './allocate';
import type { MaasApi } from './api';
import { errorOf, lifecycleErrorOf } from './errors';
import { annotationOf, imageOf, runsImage, TENANCY_ANNOTATION } from './machine';
import { lastSent, ObservedMachine } from './observed';
import { unlessImageExists } from './preconditions';
import { formatRevision } from './revision';
import { isAmong, isChanging } from './status';
import { releaseStep } from './steps';
import { isDerived, keepsAgentName, tenancyOf } from './tenancy';

/** As after an adoption, or a release that was undone. */
const UNKNOWN_IMAGE = 'an image unknown to MAAS';

export async function hostProvisioned(observed: ObservedMachine, goal: HostProvisioned): Promise<LiveObservation> {
  const { api, machine, read } = observed;
  const tenancy = await tenancyDuring(observed, goal);
  if (tenancy !== undefined && tenancy !== goal.tenancy) {
    const next = besideAnotherTenant(observed, goal);
    const obstacle = next.kind === 'refuse' ? await obstacleOn(observed, goal, tenancy) : undefined;
    return observed.observation(next, { facts: { tenancy, obstacle } });
  }

  const next = await route(observed, goal, tenancy !== undefined);
  if (next.kind === 'step' && read.sentSteps.length === 0) {
    await encodedUserData(api, goal);
    // A machine fresh from the pool is given back only if its deployment is refused by MAAS itself.
    const architecture = machine.status === 'Allocated' ? undefined : machine.architecture;
    const refusal =
      (await unlessImageExists(api, { image: goal.image, architecture }, read)) ??
      (tenancy === undefined ? await unlessTenancyIsFree(observed, goal.tenancy) : undefined);
    if (refusal) return observed.observation(refusal, { facts: { tenancy } });
  }
  const obstacle = next.kind === 'refuse' && tenancy !== undefined ? ('occupation' as const) : undefined;
  const findings = { facts: { tenancy, obstacle }, failure: await failureOf(observed, tenancy !== undefined) };
  const needsLog = next.kind === 'step' && ['deploy', 'release'].includes(next.name);
  return needsLog ? observed.observationWithLog(next, findings) : observed.observation(next, findings);
}

/** The route of a machine that is empty or ours. A failed deployment goes round it again, on the same machine. */
async function route(observed: ObservedMachine, goal: HostProvisioned, ours: boolean): Promise<LiveNext> {
  const { machine, label, read } = observed;
  switch (machine.status) {
    case 'Ready':
      return allocateStep(observed, goal);
    case 'Allocated':
      if (!ours) break;
      if (annotationOf(machine) === goal.tenancy || triedToAnnotate(read.sentSteps)) return deployStep(observed, goal);
      return annotateStep(observed, goal);
    case 'Deploying':
      return waitFor(`machine ${label} to be deployed`, { abortable: true });
    case 'Deployed':
      if (runsImage(machine, goal.image)) return reached;
      return refuse('Conflict', `Machine ${label} runs ${imageOf(machine) ?? UNKNOWN_IMAGE}, not ${goal.image}.`);
    case 'Failed deployment':
    case 'Releasing failed':
    case 'Failed disk erasing':
      // Clearing a deployment away is an effect, unless it never ran.
      if (read.sentSteps.length === 0 && (await observed.log()).showsDeployment) break;
      return releaseStep(observed, { does: noEffects });
    case 'Broken':
      // If it was broken before this run, an operator has set it aside.
      if (!lastSent(read.sentSteps, 'deploy')) break;
      return releaseStep(observed, { does: noEffects });
    case 'New':
    case 'Failed commissioning':
      return refuse(
        'Conflict',
        `Machine ${label} is "${machine.state}", not Ready: inspect it first, with inspectHost.`,
      );
    default:
      if (isChanging(machine.status)) return observed.waitToSettle();
  }
  return refuse('Conflict', `Machine ${label} cannot be deployed while it is "${machine.state}".`);
}

/** In this allocation: a release wipes the annotations. */
function triedToAnnotate(sentSteps: SentSteps): boolean {
  return sentSteps.findLast(({ name }) => ['allocate', 'annotate', 'release'].includes(name))?.name === 'annotate';
}

function besideAnotherTenant(observed: ObservedMachine, goal: HostProvisioned): LiveNext {
  const { machine, label, read } = observed;
  const holder = `another tenant (MAAS user ${machine.owner})`;
  if (lastSent(read.sentSteps, 'deploy'))
    return refuse('Conflict', `Machine ${label} was taken by ${holder} before it was deployed for us.`);
  if (machine.status === 'unknown') return observed.waitToSettle();
  if (machine.status === 'Deployed' && runsImage(machine, goal.image)) return reached;
  if (machine.locked) return observed.refuseLocked();
  const doing = machine.status === 'Deployed' ? `runs ${imageOf(machine) ?? UNKNOWN_IMAGE}` : `is "${machine.state}"`;
  return refuse('Conflict', `Machine ${label} ${doing} for ${holder}; only reimage would replace that.`);
}

/** Only our own MAAS user's machine is taken up, and only while nothing has run on it. */
async function obstacleOn(
  { api, machine, read }: ObservedMachine,
  goal: HostProvisioned,
  tenancy: string,
): Promise<Facts['obstacle']> {
  const isUnfinished =
    isAmong(machine.status, 'Allocated', 'Failed deployment') ||
    (machine.status === 'Deploying' && runsImage(machine, goal.image));
  if (!isUnfinished || machine.locked || read.sentSteps.length > 0) return 'occupation';
  const username = (await api.user(read))?.username;
  return (username === undefined ? !isDerived(tenancy) : username === machine.owner) ? 'unfinished' : 'occupation';
}

async function tenancyDuring(observed: ObservedMachine, goal: HostProvisioned): Promise<string | undefined> {
  const tenancy = await tenancyOf(observed, goal.tenancy);
  // Once MAAS has dropped the marker and no copy of it can be read, only the sent steps show that the machine is ours.
  const unmarked = tenancy !== undefined && isDerived(tenancy) && !keepsAgentName(observed.machine);
  return unmarked && observed.read.sentSteps.length > 0 ? goal.tenancy : tenancy;
}

async function failureOf(observed: ObservedMachine, ours: boolean): Promise<ProviderFailure | undefined> {
  const { status, state } = observed.machine;
  const { sentSteps } = observed.read;
  const deploy = lastSent(sentSteps, 'deploy');
  if (status === 'Failed deployment' || (status === 'Broken' && (deploy || ours)))
    return observed.failureOf(deploy, state);
  if (isAmong(status, 'Releasing failed', 'Failed disk erasing'))
    return observed.failureOf(lastSent(sentSteps, 'release'), state);

  // An abort, or an error while starting, ends a deployment with no failure status.
  const current = sentStep(sentSteps, 'deploy');
  if (!current || !isAmong(status, 'Allocated', 'Ready', 'Releasing', 'Disk erasing')) return undefined;
  if (status === 'Allocated' && formatRevision(await observed.revision()) === current.stamp) return undefined;
  return observed.failureOf(current, `The deployment fell back to ${state}`);
}

function allocateStep({ api, machine, label }: ObservedMachine, { tenancy }: HostProvisioned): PerformableStep {
  return step('allocate', `Allocate machine ${label}`, noEffects, (call) =>
    api.allocate({ system_id: machine.id, ...markedWith(tenancy) }, call, errorOf),
  );
}

function annotateStep({ api, machine, label }: ObservedMachine, { tenancy }: HostProvisioned): PerformableStep {
  const readError = (reply: Reply): Error =>
    reply.notOffered || reply.status === 409 ? reply.refusal('Unsupported', undefined) : errorOf(reply);
  return step('annotate', `Note the tenancy on machine ${label}`, noEffects, async (call) => {
    const fields = { [TENANCY_ANNOTATION]: tenancy };
    const write = api.operate(machine.id, 'set_workload_annotations', fields, call, readError);
    // The annotation is only a readable copy of `agent_name`.
    return (await unlessRefused(write, 'Unsupported')) ?? {};
  });
}

function deployStep({ api, machine, label }: ObservedMachine, goal: HostProvisioned): PerformableStep {
  return step('deploy', `Deploy ${goal.image} on machine ${label}`, noEffects, async (call) => {
    const fields = { distro_series: goal.image, user_data: await encodedUserData(api, goal) };
    return api.operate(machine.id, 'deploy', fields, call, lifecycleErrorOf);
  });
}

async function encodedUserData(api: MaasApi, { userDataSecret: name }: HostProvisioned): Promise<string | undefined> {
  if (name === undefined) return undefined;
  const encoded = Buffer.from(await api.secrets.userData(name)).toString('base64');
  remember(encoded);
  return encoded;
}
