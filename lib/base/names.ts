// Names of agents and hosts. An agent is named `harness` or `harness@workspace`: the harness is usually the client,
// such as `claude`, and the workspace is usually the project. A name with a workspace is an instance of its harness.
const PART = "[a-z0-9][a-z0-9._-]{0,39}";
const NAME = new RegExp(`^${PART}(@${PART})?$`);

/** The author of the bus's own notifications. */
export const BUS_NAME = "bus";

/** Stands for a person, as the reviewer of a task or the author of an answer. */
export const OPERATOR = "operator";

/** The tool that people switch from. It is also the name of its data folder and of its MCP server. */
export const OTHER_TOOL = "inter-agent-bus";

export function normalName(name: string): string {
  return name.trim().toLowerCase();
}

/** Why a normalised name cannot be an agent's, if it cannot. */
export function nameProblem(name: string): string | undefined {
  if (harnessOf(name) === BUS_NAME) {
    return `"${BUS_NAME}" is reserved for the bus itself; choose another name`;
  }
  if (NAME.test(name)) return undefined;
  return "a name is harness or harness@workspace, each part 1 to 40 of a-z 0-9 . _ - " +
    "and starting with a letter or digit";
}

export function harnessOf(name: string): string {
  return name.split("@", 1)[0]!;
}

export function workspaceOf(name: string): string | undefined {
  return name.split("@")[1];
}

/** `MACHINE@general` is a queue that any agent may take from. */
export function isSharedQueue(name: string): boolean {
  return name.endsWith("@general");
}

/** Host names match in any case, and when only one of them carries a domain. */
export function sameHost(a: string, b: string): boolean {
  const [first, second] = [normalName(a), normalName(b)];
  return first === second || first.split(".")[0] === second || second.split(".")[0] === first;
}

/** A random id that no other process, bus or machine will pick. It is not a secret. */
export function uniqueId(): string {
  return Buffer.from(crypto.getRandomValues(new Uint8Array(6))).toString("hex");
}

/** Whether a pattern such as `claude@*` covers an agent. A bare name counts as having an empty workspace too. */
export function patternCovers(pattern: string, name: string): boolean {
  return globMatches(pattern, name) || (!name.includes("@") && globMatches(pattern, `${name}@`));
}

/** Matches `*` and `?`. A regular expression made from a user's pattern could backtrack for hours. */
export function globMatches(glob: string, text: string): boolean {
  let [g, t, star, resume] = [0, 0, -1, 0];
  while (t < text.length) {
    if (glob[g] === "*") [star, resume] = [g++, t];
    else if (glob[g] === "?" || glob[g] === text[t]) [g, t] = [g + 1, t + 1];
    else if (star >= 0) [g, t] = [star + 1, ++resume];
    else return false;
  }
  return /^\**$/.test(glob.slice(g));
}
