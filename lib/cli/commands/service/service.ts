// The `service` commands: they check their flags, call `setup/service/`, and word the reply.
import { BusError } from "../../../base/errors.ts";
import { shellWord } from "../../../base/shell.ts";
import type { Invocation } from "../../invocation.ts";
import { redirectOutput, sayOnStderr, warn } from "../../output.ts";
import { listenAddress } from "../../../hub/hosting.ts";
import { requireHubSettings } from "../../../hub/hub-files.ts";
import { databaseAt } from "../../../project/bus-location.ts";
import { kindAt } from "../../../project/folders.ts";
import { inspect, install, uninstall } from "../../../setup/service/actions.ts";
import type { Step } from "../../../setup/service/manager.ts";
import {
  type Choice,
  findTarget,
  isInNpxCache,
  plan,
  type ServiceCommand,
  supervisorCommand,
  type Target,
} from "../../../setup/service/plan.ts";
import { appendToLog, becomeService } from "../../../setup/service/running.ts";
import { readSettings, type Settings, settingsPath } from "../../../setup/service/settings.ts";

type Options = Choice & { print: boolean };

export async function runInstall(
  invocation: Invocation,
  options: Options & { env?: string[]; host?: string; listen?: string },
): Promise<string> {
  const { surroundings, program } = invocation;
  const { hub, host, listen, print } = options;
  if (!hub && listen !== undefined) throw new BusError("usage", "--listen goes with --hub.");
  if (hub && host !== undefined) throw new BusError("usage", "--host does not go with --hub.");
  const target = findTarget(surroundings, options);
  const command = hub
    ? hubCommand(invocation, target, listen)
    : await supervisorCommand(target, surroundings, { host, print, warn });
  const { definition, settings } = plan(target, command, options.env ?? [], surroundings.env);
  if (isInNpxCache(settings.runtime)) {
    warn(
      `the runtime ${settings.runtime} is in npx's cache, which may be emptied. Install it, and repeat this.`,
    );
  }
  if (print) {
    sayOnStderr(`DRY_RUN: the ${target.manager.noun} ${target.name} would be:\n${facts(target, settings)}`);
    return definition.trimEnd();
  }
  await install(target, definition, settings, surroundings.env);
  const caveat = await target.manager.caveat(surroundings.env);
  if (caveat) warn(caveat);
  return `OK: installed the ${target.manager.noun} ${target.name}. ` +
    `Check it with: ${program} service status${hubFlag(target)}\n${facts(target, settings)}`;
}

export async function runStatus(invocation: Invocation, options: Options): Promise<string> {
  const { surroundings, program } = invocation;
  const target = findTarget(surroundings, options);
  if (options.print) return spell(target, [target.manager.query(target.name)]);
  const found = await inspect(target, surroundings.env);
  const reinstall = `${program} service install${hubFlag(target)}`;
  if (found?.pid === undefined) invocation.exitCode = 1;
  if (!found) return `NOT_INSTALLED: ${target.subject} has no service. Next: ${reinstall}`;
  const { registered, settings, pid } = found;
  const fault = !kindAt(settings.runtime)
    ? "its runtime is gone"
    : !registered && `${target.manager.program} does not list it as enabled`;
  const state = pid === undefined
    ? `STOPPED: ${target.name} is not running`
    : `OK: ${target.name} runs as pid ${pid}`;
  const advice = fault
    ? ` It will not start again: ${fault}. Next: ${reinstall}`
    : pid
    ? ""
    : " See its log.";
  return `${state}.${advice}\n${facts(target, settings)}`;
}

export async function runUninstall({ surroundings }: Invocation, options: Options): Promise<string> {
  const target = findTarget(surroundings, options);
  const { manager, name, subject, hub } = target;
  if (options.print) return spell(target, manager.stop(name));
  if (!await uninstall(target, surroundings.env)) return `OK: ${subject} has no service.`;
  return `OK: removed the ${manager.noun} ${name}.${hub ? "" : " Open runs go on to their end."}`;
}

export async function runService(invocation: Invocation, folder: string): Promise<void> {
  const settings = readSettings(folder);
  const { log, program } = settings;
  if (log) redirectOutput((text) => appendToLog(log, text));
  becomeService(folder, settings);
  invocation.exitCode = await invocation.runCommandLine(invocation.rest, program);
}

function hubCommand(
  { surroundings, program }: Invocation,
  { subject }: Target,
  listen?: string,
): ServiceCommand {
  const hub = requireHubSettings(subject, program);
  if (surroundings.db !== undefined) {
    throw new BusError(
      "usage",
      "the hub's service serves the bus that hub init recorded. Give --db to hub init.",
    );
  }
  listenAddress(listen, hub.url);
  return {
    words: ["hub", "serve", ...(listen === undefined ? [] : [`--listen=${listen}`])],
    location: databaseAt(hub.database, "hub init", surroundings),
  };
}

/** The variables are only named: their values may be secret. */
function facts({ manager, name, folder, hub, definitionPath }: Target, settings: Settings): string {
  return Object.entries({
    [hub ? "data" : "roster"]: settings.subject,
    bus: settings.bus,
    runtime: settings.runtime,
    file: definitionPath,
    settings: `${settingsPath(folder)} (${Object.keys(settings.env).sort().join(", ")})`,
    log: settings.log ?? manager.journal?.(name),
  }).map(([label, value]) => `  ${label.padEnd(8)}  ${value}`).join("\n");
}

function spell({ manager }: Target, steps: Step[]): string {
  return steps.map(({ args }) => [manager.program, ...args].map(shellWord).join(" ")).join("\n");
}

function hubFlag({ hub }: Target): string {
  return hub ? " --hub" : "";
}
