// iab's end-of-turn hook in a client's settings.
import { windowsWord } from "../../base/shell.ts";
import type { Shim } from "../../runner/shim.ts";
import { type JsonPath, valueAt } from "../../project/json.ts";
import { ConfigFile } from "../config/config-file.ts";
import type { Target } from "./registration.ts";

const OWN_COMMAND = /\biab(\.\w+)?['"]? hook --agent /;

/** Each returns whether anything had to change. */
export function addHook({ client, scope, dryRun }: Target, shim: Shim, agent: string) {
  const { file: paths, event, waits, settings } = client.hook!;
  const file = new ConfigFile(paths[scope]);
  const command = hookCommand(shim, agent, !!waits, process.platform === "win32");
  const hook = { type: "command", command, ...settings };
  const own = findOwnHook(file, event);
  if (own) {
    for (const [key, value] of Object.entries(hook)) file.set([...own, key], value);
  } else file.set(["hooks", event, file.list(["hooks", event])?.length ?? 0], { hooks: [hook] });
  if (!dryRun) file.save();
  return file.isChanged;
}

/** A waiting hook ends with its parent, so as little as possible stands between it and the client. */
export function hookCommand(shim: Shim, agent: string, waits: boolean, onWindows: boolean): string {
  const hook = `hook --agent ${agent}`;
  if (!waits) return `${shim.typed} ${hook}`;
  if (!onWindows) return `exec ${shim.typed} ${hook} --wait`;
  const words = shim.argv.map(windowsWord);
  // PowerShell would turn the exit code that wakes the client into 1. Git Bash reads this as a plain `exit`.
  return `${words.every(Boolean) ? words.join(" ") : shim.typed} ${hook} --wait; exit $LASTEXITCODE`;
}

export function removeHook({ client, scope, dryRun }: Target) {
  const file = new ConfigFile(client.hook!.file[scope]);
  for (let own; (own = findOwnHook(file, client.hook!.event));) file.remove(own);
  if (!dryRun) file.save();
  return file.isChanged;
}

function findOwnHook(file: ConfigFile, event: string): JsonPath | undefined {
  for (const [group, value] of (file.list(["hooks", event]) ?? []).entries()) {
    const hooks = valueAt(value, ["hooks"]);
    const index = Array.isArray(hooks)
      ? hooks.findIndex((hook) => OWN_COMMAND.test(String(valueAt(hook, ["command"]))))
      : -1;
    if (index >= 0) return ["hooks", event, group, "hooks", index];
  }
  return undefined;
}
