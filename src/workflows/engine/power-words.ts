export const powerWords = {
  on: { verb: 'power on', phase: 'powering-on' },
  off: { verb: 'power off', phase: 'powering-off' },
  reboot: { verb: 'reboot', phase: 'rebooting' },
} as const;
