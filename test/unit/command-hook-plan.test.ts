import { planCommand } from '../../src/hooks/command/plan';

const ref = { cloud: 'prod', kind: 'server', id: 'id-1' };

test.each([
  [true, { planned: 'destroy' }, false],
  [false, { planned: 'destroy' }, true],
  [true, { planned: 'destroy', isRedeployed: true }, true],
  [true, { planned: 'stop' }, true],
])('an after command that logs in (%s) to a machine with %j is promised: %s', async (logsIn, machine, isPromised) => {
  const reader = { planWork: async () => ({ commands: [{ name: 'forget', digest: 'd', isOverSsh: false, logsIn }] }) };
  const { after, warning } = await planCommand(reader, { type: 'command', after: 'forget' }, { ref, ...machine });
  expect([after.length > 0, warning?.includes('needs a login') ?? false]).toEqual([isPromised, !isPromised]);
});
