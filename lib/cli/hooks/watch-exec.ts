import { x } from "tinyexec";
import { monotonicMs, SECOND, sleep } from "../../base/time.ts";
import { type Bus, persistently } from "../../bus/client.ts";
import { type Command, describeExit, requireProgram } from "../../runner/process/process-tree.ts";
import { ledgerInMemory, lookForNew, type SignalQuery, waitForNew } from "./new-signals.ts";

const QUIET = 250;
const LONGEST_BURST = 2 * SECOND;

export interface WatchExecOptions extends SignalQuery {
  /** Total time to watch; by default until `stop`. */
  timeoutSeconds?: number;
  intervalSeconds?: number;
  stop: AbortSignal;
  warn(message: string): void;
}

/** Runs the command once per burst of new signals, one at a time, and returns how often it did. */
export async function watchAndRun(bus: Bus, command: Command, options: WatchExecOptions): Promise<number> {
  const { agent, on, timeoutSeconds = Infinity, stop, warn } = options;
  const program = requireProgram(command);
  const deadline = monotonicMs() + timeoutSeconds * SECOND;
  const ledger = ledgerInMemory();
  const ridingOut = <Result>(call: () => Promise<Result>) => persistently(call, { signal: stop });
  // The first call is not retried, so that a wrong address is reported at once.
  await bus.call("signals", { agent, on });
  for (let runs = 0;;) {
    const left = () => (deadline - monotonicMs()) / SECOND;
    let signals = await ridingOut(() =>
      waitForNew(bus, { ...options, timeoutSeconds: left() }, ledger, stop)
    );
    if (!signals) return runs;
    for (let isNew = true, waited = 0; isNew && waited < LONGEST_BURST; waited += QUIET) {
      await sleep(QUIET, stop);
      ({ signals, isNew } = await ridingOut(() => lookForNew(bus, { agent, on }, ledger)));
    }
    if (stop.aborted) return runs;
    if (!signals.signalled) continue;
    const env = { ...command.env, IAB_SIGNALS: JSON.stringify(signals) };
    const child = x(program, command.argv.slice(1), {
      nodeOptions: { cwd: command.cwd, env, stdio: ["ignore", "inherit", "inherit"] },
      nodePath: false,
      signal: stop,
    });
    const { exitCode = null } = await child;
    runs++;
    if (exitCode !== 0 && !stop.aborted) {
      const exit = describeExit({ code: exitCode, signal: child.process?.signalCode ?? null });
      warn(`${command.argv[0]} failed (${exit}). It runs again at the next new signal.`);
    }
    if (left() <= 0) return runs;
  }
}
