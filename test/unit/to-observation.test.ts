import { toObservation } from '../../src/activities/to-observation';
import { keepMasked } from '../../src/config/redaction';
import { waitFor } from '../../src/providers/next';

keepMasked('openstack');

test('names that are sent back to a provider stay whole, and what is only shown is masked', () => {
  const name = 'openstack-worker-1';
  const disabledReason = 'Rackhand: namespace openstack, workflow reboot-7';
  const facts = {
    exists: true,
    name,
    aliases: [`${name}.example`],
    computeService: { host: name, disabled: true, disabledReason, forcedDown: false },
    node: { bootId: 'a', cordoned: true, cordonedBy: `reboot ${name}` },
  };
  const observation = toObservation({ state: 'up', stamp: '', message: 'bad openstack', facts, next: waitFor(name) });

  expect(observation).toMatchObject({ facts, message: 'bad [redacted]', next: { for: '[redacted]-worker-1' } });
});

test('free text in the place of a name is masked, also in a list', () => {
  const facts = {
    exists: true,
    name: 'password is openstack',
    holders: ['login openstack'],
    tags: ['a'],
    image: 'http://u:openstack@images/a',
  };
  expect(toObservation({ state: 'up', stamp: '', facts, next: waitFor('it') }).facts).toEqual({
    exists: true,
    name: 'password is [redacted]',
    holders: ['login [redacted]'],
    image: 'http://u:[redacted]@images/a',
  });
});
