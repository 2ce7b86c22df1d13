// iab's end-of-turn hook in a client's settings.
import type { Shim } from "../../launch/shim.ts";
import { type JsonPath, valueAt } from "../../project/json.ts";
import { ConfigFile } from "../config/config-file.ts";
import type { Target } from "./registration.ts";

const OWN_COMMAND = /\biab(\.\w+)?['"]? hook --agent /;

/** Each returns whether anything had to change. */
export async function addHook({ client, scope, dryRun }: Target, shim: Shim, agent: string) {
  const { file: paths, event, waits, settings } = client.hook!;
  const file = await ConfigFile.open(paths[scope]);
  const call = `${shim.typed} hook --agent ${agent}`;
  // A waiting hook ends with its parent, which has to be the client and not a shell in between.
  const command = waits ? `${process.platform === "win32" ? "" : "exec "}${call} --wait` : call;
  const hook = { type: "command", command, ...settings };
  const own = findOwnHook(file, event);
  if (own) {
    for (const [key, value] of Object.entries(hook)) await file.set([...own, key], value);
  } else await file.set(["hooks", event, file.list(["hooks", event])?.length ?? 0], { hooks: [hook] });
  if (!dryRun) file.save();
  return file.isChanged;
}

export async function removeHook({ client, scope, dryRun }: Target) {
  const file = await ConfigFile.open(client.hook!.file[scope]);
  for (let own; (own = findOwnHook(file, client.hook!.event));) await file.remove(own);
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
