import type { Environment } from "./folders.ts";

/** Each of these would point git at another repository than the one that it is in, or change what a path means. */
const LOCATING_VARIABLE =
  /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|PREFIX|(ALTERNATE_)?OBJECT_DIRECTOR(Y|IES)|\w+_PATHSPECS)$/i;

export function withoutGitLocation(env: Environment): Environment {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !LOCATING_VARIABLE.test(name)));
}
