import type { LiveNext } from '../../../cloud';
import { reached, refuse } from '../../../next';
import { hardwareOf } from '../hardware';
import type { Decision, Host, Route } from '../host';
import { maintenanceRefusal } from '../maintenance';
import { isOccupied } from '../states';

const route: Route = {
  enroll: 'verify',
  available: 'withdraw',
  'clean failed': 'leave-failed-clean',
  manageable: 'inspect',
  'inspect failed': 'inspect',
};

export async function inspected(host: Host): Promise<Decision> {
  const { api, node, read } = host;
  // A quick inspection is over before the first poll, and shows only in the change time.
  if (host.hasMovedSince('inspect') && ['manageable', 'available'].includes(host.state)) {
    const [inventory, macs] = await Promise.all([api.inventoryOf(node, read), api.shownMacsOf(node, read)]);
    return { next: reached, facts: { hardware: hardwareOf(node, inventory, macs) } };
  }
  return {
    next: maintenanceRefusal(node) ?? obstacle(host) ?? host.outOfMaintenance(host.follow(route, { abortable: true })),
    failure: host.failureIn(['enroll', 'inspect failed']),
  };
}

function obstacle({ node, state, name, facts }: Host): LiveNext | undefined {
  const holdsAnImage = isOccupied(state) || ['adopting', 'adopt failed', 'error'].includes(state);
  if (holdsAnImage || (facts.tenancy !== undefined && state !== 'deleting')) {
    return refuse(
      'Conflict',
      `Host ${name} is in use ("${state}"), and inspecting would reboot it; deprovision it first.`,
    );
  }
  if (node.inspect_interface !== 'no-inspect') return undefined;
  return refuse(
    'Unsupported',
    `Host ${name} cannot be inspected: its ${node.driver} driver has no inspection enabled.`,
  );
}
