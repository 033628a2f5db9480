import { defineSignal } from '@temporalio/workflow';
import {
  type LockRequest,
  LOCK_REQUEST_SIGNAL,
  type LockUpdate,
  LOCK_UPDATE_SIGNAL,
  WRITE_ENDED_SIGNAL,
} from '../../../model/stored/lock';

export const lockRequestSignal = defineSignal<[LockRequest]>(LOCK_REQUEST_SIGNAL);
export const lockUpdateSignal = defineSignal<[LockUpdate]>(LOCK_UPDATE_SIGNAL);
export const writeEndedSignal = defineSignal<[string]>(WRITE_ENDED_SIGNAL);
