// What a run inherits from whoever starts it, which may be a git hook or an agent's shell.
import { CLIENTS } from "../../clients/list.ts";
import type { Environment } from "../../project/folders.ts";

/** Each of these would point the agent's git at another repository than the one that it is in. */
const GIT_LOCATION =
  /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|PREFIX|(ALTERNATE_)?OBJECT_DIRECTOR(Y|IES))$/i;

/** `changes` is a launch block's `env`, where null removes a variable. */
export function inherit(env: Environment, changes: Record<string, string | null> = {}): Environment {
  const spelt = (name: string) => process.platform === "win32" ? name.toUpperCase() : name;
  const changed = Object.keys(changes).map(spelt);
  const kept = Object.entries(env).filter(([name]) =>
    !changed.includes(spelt(name)) && !GIT_LOCATION.test(name) &&
    !CLIENTS.some(({ sessionVariables }) => sessionVariables?.test(name))
  );
  const set = Object.entries(changes).filter((change): change is [string, string] => change[1] !== null);
  return Object.fromEntries([...kept, ...set]);
}
