import type { Environment } from '../config/environment';
import { withClient } from '../runtime/temporal-client';
import { temporalSettings } from '../runtime/temporal-settings';
import { reportOf } from '../sdk/report';
import { exitCodes } from './exit-codes';
import { reportLines } from './report-text';
import { harmless, jsonLine, print } from './terminal';
import { describeExisting } from './workflow-reads';

export function report(env: Environment, workflowId: string, json: boolean): Promise<number> {
  return withClient(temporalSettings(env), async (client) => {
    await describeExisting(client, workflowId);
    const record = await reportOf(client, workflowId);
    print(json ? jsonLine(record) : reportLines(record).join('\n'));
    for (const gap of record.gaps) console.error(`rackhand: The record is not whole. ${harmless(gap)}`);
    return record.gaps.length > 0 ? exitCodes.failed : exitCodes.ok;
  });
}
