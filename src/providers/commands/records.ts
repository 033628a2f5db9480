import { z } from 'zod';
import { SECOND } from '../../contract/duration';
import { oneLine } from '../../contract/text';
import type { Call } from '../cloud';
import { CallFailure } from '../errors';
import type { Machine } from './machine';
import { TAIL_BYTES } from './output';
import { shortHash } from './short-hash';
import { type Answer, quoted, RUN_SCRIPT, type Ssh, withScript } from './ssh';

// Each run has a folder on its machine. `started` is on the disk before the script begins, and `status` once it has
// ended. In between, its supervisor holds `lock`: so a wait ends the moment that it does, and a free lock with no
// status means that the run was cut short.

const RECORDS = '"$HOME/.local/state/rackhand/runs"';
const KEPT_DAYS = 90;

/** `$1` is the record, and `$2` the login's own umask. What the script leaves running does not inherit the lock. */
const SUPERVISOR = `(cd && umask "$2" && exec ${RUN_SCRIPT}) >>"$1/output" 2>&1 9>&-
status=$?
tail -c ${TAIL_BYTES} output >tail && mv tail output
echo $status >status
sync status .`;

/** Names what still runs. A home may be shared between machines, hence the boot ID. */
const LIST_RUNNING = `for started in ${RECORDS}/*/started; do
  [ -e "$started" ] && [ ! -s "\${started%/*}/status" ] && read -r of since name <"$started" && [ "$of" = "$boot" ] &&
    ! flock -s -n "\${started%/*}/lock" true && echo "$name"
done
part`;

export interface Script {
  /** For people. */
  name: string;
  text: string;
  variables: Record<string, string>;
  /** Start it again if an earlier run was cut short. */
  repeatable?: boolean;
  /** Start it only if the machine has not rebooted since this boot. */
  bootId?: string;
}

export interface Standing {
  bootId: string;
  /** The names of our commands that run on the machine now. */
  running: string[];
}

export type RunRecord = Standing & { output: Buffer } & (
    | { state: 'absent' }
    | { state: 'running'; elapsedMs: number }
    | { state: 'ended'; status: number }
    | { state: 'cut-short'; rebooted: boolean }
  );

const count = z.string().regex(/^\d+$/).transform(Number);
const stateLine = z.union([
  z.tuple([z.literal('absent')]).transform(([state]) => ({ state })),
  z.tuple([z.literal('running'), count]).transform(([state, seconds]) => ({ state, elapsedMs: seconds * SECOND })),
  z.tuple([z.literal('ended'), count]).transform(([state, status]) => ({ state, status })),
  z
    .tuple([z.literal('cut-short'), z.string()])
    .transform(([state, boot]) => ({ state, rebooted: boot === 'rebooted' })),
]);

export async function standingOf(ssh: Ssh, machine: Machine, call: Call): Promise<Standing> {
  return standingIn(await ssh.ask(machine, LIST_RUNNING, call));
}

/** Changes nothing. Waits up to `waitMs` for a script that runs to end. */
export async function readRecord(ssh: Ssh, machine: Machine, key: string, call: Call, waitMs = 0): Promise<RunRecord> {
  return recordIn(await ssh.ask(machine, `${locate(machine, key)}\n${report(waitMs)}`, call, waitMs), machine);
}

/** Starts the script detached, unless it was ever started under this key, and reads its record in the same round trip. */
export async function startOnce(
  ssh: Ssh,
  machine: Machine,
  key: string,
  script: Script,
  call: Call,
  waitMs = 0,
): Promise<RunRecord> {
  const isDue = script.repeatable ? '[ ! -s "$record/status" ]' : '[ ! -e "$record/started" ]';
  const start = `if ${isDue} && [ "$boot" = ${script.bootId === undefined ? '"$boot"' : quoted(script.bootId)} ]; then (
  mask=$(umask) && umask 077 && mkdir -p "$record" && cd "$record" && exec 9>>lock || exit
  flock -w 2 9 && ${isDue} || exit 0
  read -r now _ </proc/uptime
  : >output && echo "$boot \${now%.*}" ${quoted(script.name)} >starting && mv starting started && sync started . .. || exit
  ${withScript(script.text, script.variables)}
  setsid sh -c ${quoted(SUPERVISOR)} rackhand "$record" "$mask" >/dev/null 2>&1 &
) || exit
find ${RECORDS} -mindepth 1 -maxdepth 1 -mtime +${KEPT_DAYS} -exec rm -rf {} +
fi`;
  const body = [locate(machine, key), start, report(waitMs)].join('\n');
  await call.beforeSend?.();
  return recordIn(await ssh.ask(machine, body, {}, waitMs), machine);
}

function locate({ id }: Machine, key: string): string {
  return `record=${RECORDS}/${shortHash([id, key], 32)}`;
}

function report(waitMs: number): string {
  return `if [ ! -e "$record/started" ]; then state=absent
else
  flock -s -w ${waitMs / SECOND} "$record/lock" true; held=$?
  read -r of since _ <"$record/started"; read -r now _ </proc/uptime
  if [ -s "$record/status" ]; then state="ended $(cat "$record/status")"
  elif [ $held != 0 ]; then state="running $((\${now%.*} - since))"
  elif [ "$of" = "$boot" ]; then state='cut-short killed'
  else state='cut-short rebooted'; fi
fi
${LIST_RUNNING}
printf %s "$state"; part
tail -c ${TAIL_BYTES} "$record/output" 2>/dev/null || :`;
}

function standingIn({ bootId, parts: [names] }: Answer): Standing {
  const running = String(names ?? '')
    .split('\n')
    .filter(Boolean);
  return { bootId, running: running.map((name) => oneLine(name, 63)) };
}

function recordIn(answer: Answer, { name }: Machine): RunRecord {
  const [, line, output = Buffer.alloc(0)] = answer.parts;
  const state = stateLine.safeParse(String(line).split(' ')).data;
  if (!state) throw new CallFailure(`The record of a command on ${name} cannot be read`);
  return { ...standingIn(answer), ...state, output };
}
