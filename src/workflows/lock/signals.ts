import { defineSignal } from '@temporalio/workflow';
import { type Claim, CLAIM_SIGNAL, type Notice, NOTICE_SIGNAL, WRITE_ENDED_SIGNAL } from '../../model/lock';

export const claimSignal = defineSignal<[Claim]>(CLAIM_SIGNAL);
export const noticeSignal = defineSignal<[Notice]>(NOTICE_SIGNAL);
export const writeEndedSignal = defineSignal<[string]>(WRITE_ENDED_SIGNAL);
