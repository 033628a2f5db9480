import { loadClientConfigProfile } from '@temporalio/envconfig';
import { DEFAULT_TASK_QUEUE } from '../contract/task-queue';
import { ownCommand, shellCommand } from './terminal';

/** A command to paste, which runs this job file on a Temporal that Rackhand has started. */
export function runLine(file: string, address: string, taskQueue: string = DEFAULT_TASK_QUEUE): string {
  const isDefault =
    address === '127.0.0.1:7233' &&
    taskQueue === DEFAULT_TASK_QUEUE &&
    !hasOwnSettings() &&
    !process.env.TEMPORAL_TASK_QUEUE;
  const flags = isDefault ? [] : ['--address', address, '--namespace', 'default', '--task-queue', taskQueue];
  const command = shellCommand(...ownCommand(), 'run', file, ...flags);
  return hasOwnSettings() ? `TEMPORAL_TLS=false ${command}` : command;
}

/** The user's own Temporal settings would send a pasted command to another namespace, or switch TLS on. */
export function hasOwnSettings(): boolean {
  try {
    return Object.keys(loadClientConfigProfile()).length > 0;
  } catch {
    return true;
  }
}
