import type { CheckEntry } from '../../config/commands';
import { fillQuery } from '../../config/placeholders';
import { formatDuration, SECOND } from '../../contract/duration';
import { counted } from '../../contract/text';
import type { Call } from '../cloud';
import { CallFailure, Refusal } from '../errors';
import type { HttpHeaders } from '../http/client';
import { loginOf, type Machine, valuesOf } from './machine';
import { authorizationOf } from './monitoring-api';
import { lastLines, quoting, TAIL_BYTES } from './output';
import { endedWith, type Exit, findProgram, runProgram } from './program';
import { samplesOf } from './prometheus';
import { RUN_SCRIPT, type Ssh, Unreachable, withScript } from './ssh';
import { execOf, passedValues, variablesFor } from './variables';

/** Prometheus's samples outlive a machine. */
const PROMETHEUS_FOR_MS = 90 * SECOND;
const TIMED_OUT = 124;

export interface Verdict {
  answer: 'yes' | 'no' | 'error';
  /** One scrubbed line. */
  message: string;
  /** The error is that ssh did not get through. */
  unreachable?: boolean;
  /** The error is that Prometheus knows no such series. */
  hasNoSample?: boolean;
}

/** An entry of `checks`. Making one throws `ConfigError` if its token is unusable. */
export class Check {
  readonly isOverSsh: boolean;
  readonly isQuery: boolean;
  /** A hook's `for`, if it gives none. */
  readonly defaultForMs: number;
  private readonly headers: HttpHeaders;

  constructor(
    private readonly entry: CheckEntry,
    private readonly ssh: Ssh,
  ) {
    this.isOverSsh = entry.how.kind === 'ssh';
    this.isQuery = entry.how.kind === 'prometheus';
    this.defaultForMs = this.isQuery ? PROMETHEUS_FOR_MS : 0;
    this.headers = authorizationOf(entry.node, ssh.env);
  }

  /** For a plan: throws a refusal if it could never be asked of this machine. Makes no call. */
  validate(machine: Machine): void {
    const { entry, ssh } = this;
    const { how } = entry;
    if (how.kind === 'prometheus') return void fillQuery(how.query, valuesOf(machine));
    if (how.kind === 'exec') return void findProgram(how.argv[0] ?? '', execOf(entry, how.argv, ssh.env, machine));
    loginOf(machine);
    findProgram('ssh', ssh);
  }

  /** Throws what no wait would mend: a refusal, or a `lasting` failure such as an unknown host key. */
  async ask(machine: Machine, call: Call): Promise<Verdict> {
    const subject = `Check "${this.entry.name}" of ${machine.name}`;
    try {
      return await this.verdict(subject, machine, call);
    } catch (error) {
      call.signal?.throwIfAborted();
      if (!(error instanceof CallFailure) || error.options.lasting) throw error;
      return {
        answer: 'error',
        message: `${subject} failed: ${error.message}`,
        unreachable: error instanceof Unreachable,
      };
    }
  }

  private async verdict(subject: string, machine: Machine, call: Call): Promise<Verdict> {
    const { entry, ssh } = this;
    const { how, timeoutMs } = entry;
    if (how.kind === 'prometheus') {
      return ofSamples(subject, await samplesOf(how, this.headers, machine, { ...call, timeoutMs }));
    }
    const exit = await (how.kind === 'ssh'
      ? this.overSsh(how.script, machine, call)
      : runProgram({ ...execOf(entry, how.argv, ssh.env, machine), signal: call.signal }));
    const linesOf = (output: Buffer): string[] => lastLines(output, passedValues(entry, ssh.env)).slice(-3);
    if (exit.status === 0) return { answer: 'yes', message: `${subject} says yes.` };
    const complains = exit.stderr.toString().trim() !== '';
    if (exit.status === 1 && !complains)
      return { answer: 'no', message: quoting(`${subject} says no`, linesOf(exit.stdout)) };
    return {
      answer: 'error',
      message: quoting(`${subject} ${exit.ending}`, linesOf(complains ? exit.stderr : exit.stdout)),
    };
  }

  /** The script's streams and status come back as data, so that a banner or ssh's own 255 is never taken for them. */
  private async overSsh(script: string, machine: Machine, call: Call): Promise<Omit<Exit, 'output'>> {
    const { timeoutMs } = this.entry;
    const body = `${withScript(script, variablesFor(this.entry, this.ssh.env, machine))}
{ errors=$({ { timeout -k 5 ${timeoutMs / SECOND} ${RUN_SCRIPT} 3>&-; printf ' %s' $? >&2; } |
  tail -c ${TAIL_BYTES} >&3; } 2>&1 | tail -c ${TAIL_BYTES + 4}); } 3>&1
part; printf %s "\${errors% *}"; part; printf %s "\${errors##* }"`;
    const [stdout, stderr, code] = (await this.ssh.ask(machine, body, call, timeoutMs)).parts;
    if (!stdout || !stderr || !/^\d{1,3}$/.test(String(code))) {
      throw new Refusal('OperationFailed', `Check "${this.entry.name}" left a process running on ${machine.name}.`);
    }
    const status = Number(String(code));
    const ending = status === TIMED_OUT ? `gave no answer within ${formatDuration(timeoutMs)}` : endedWith(status);
    return { status, ending, stdout, stderr };
  }
}

function ofSamples(subject: string, samples: number[]): Verdict {
  if (samples.length === 0)
    return { answer: 'error', message: `${subject} found no sample, so a label may be mistyped.`, hasNoSample: true };
  const bad = samples.filter((value) => value === 0 || Number.isNaN(value)).length;
  if (bad === 0) return { answer: 'yes', message: `${subject} says yes.` };
  return { answer: 'no', message: `${subject} says no: 0 or NaN in ${bad} of ${counted(samples.length, 'sample')}.` };
}
