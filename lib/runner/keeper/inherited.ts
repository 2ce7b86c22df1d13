// What a run inherits from whoever starts it, which may be a git hook or an agent's shell.
import { CLIENTS } from "../../clients/list.ts";
import type { Environment } from "../../project/folders.ts";
import { withoutGitLocation } from "../../project/git-variables.ts";

/** `changes` is a launch block's `env`, where null removes a variable. */
export function inherit(env: Environment, changes: Record<string, string | null> = {}): Environment {
  const spelt = (name: string) => process.platform === "win32" ? name.toUpperCase() : name;
  const changed = Object.keys(changes).map(spelt);
  const kept = Object.entries(withoutGitLocation(env)).filter(([name]) =>
    !changed.includes(spelt(name)) &&
    !CLIENTS.some(({ sessionVariables }) => sessionVariables?.test(name))
  );
  const set = Object.entries(changes).filter((change): change is [string, string] => change[1] !== null);
  return Object.fromEntries([...kept, ...set]);
}
