import { errorOf, isNodeNotFound } from '../../src/providers/openstack/ironic/errors';
import { Reply } from '../../src/providers/http/reply';

const replyOf = (status: number, text: string) =>
  new Reply('Ironic', 'PUT', new URL('http://ironic.invalid/v1/nodes/a'), status, {}, text);
const fault = (status: number, faultstring: string) =>
  replyOf(status, JSON.stringify({ error_message: JSON.stringify({ faultstring }) }));

it("takes only Ironic's own not-found for that node as gone", () => {
  expect(isNodeNotFound(fault(404, 'Node a could not be found.'), 'a')).toBe(true);
  expect(isNodeNotFound(fault(404, 'Node b could not be found.'), 'a')).toBe(false);
  expect(isNodeNotFound(replyOf(404, '<h1>Node a could not be found</h1>'), 'a')).toBe(false);
});

it.each([
  [409, 'Node a is locked by host c, please retry', { options: { harmless: true } }],
  [503, 'Requested action cannot be performed due to lack of free conductor workers.', { options: { harmless: true } }],
  [409, 'Node a is associated with instance b.', { type: 'Conflict' }],
  [403, 'Node a is protected and cannot be undeployed, rebuilt or deleted', { type: 'Protected' }],
  [400, 'Failed to validate deploy or power info for node a', { type: 'InvalidInput' }],
  [400, 'Driver ipmi does not support inspect', { type: 'Unsupported' }],
])('reads %d "%s" by its text', (status, text, expected) => {
  expect(errorOf(fault(status, text))).toMatchObject(expected);
});

it('drops the user data that Ironic quotes', () => {
  expect(errorOf(fault(400, "Invalid configdrive format: {'user_data': 'hunter2'}")).message).not.toContain('hunter2');
});
