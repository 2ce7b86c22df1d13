// Restrictions that iab adds to every client's command line, whatever the roster says: the client cannot raise its
// own permissions, and does not attach a file because the prompt mentions `@path`.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { MENTION } from "../../clients/common.ts";
import { clientOf, CLIENTS } from "../../clients/list.ts";
import { dataFolder, namesIn, writePrivateFile } from "../../project/folders.ts";
import { processExists } from "../../runtime/process-exists.ts";
import type { Command } from "../process/process-tree.ts";

let launches = 0;

/** Without a `prompt`, the caller writes the standard input itself. Call `removeFiles` when the command has ended. */
export function guard(
  command: Command,
  prompt?: string,
): { command: Command; input: string; removeFiles(): void } {
  const client = clientOf(command.argv);
  const parent = join(dataFolder(command.env), "client-files");
  const folder = join(parent, `${process.pid}-${++launches}`);
  const remove = (path: string) => rmSync(path, { recursive: true, force: true });
  // Remove the files that killed processes have left, since they may hold a prompt.
  for (const name of namesIn(parent)) {
    if (!processExists(parseInt(name))) remove(join(parent, name));
  }
  const writeFile = (name: string, content: string) => {
    writePrivateFile(join(folder, name), content);
    return join(folder, name);
  };
  let line = { ...command, ...client?.confine?.(command, writeFile), input: prompt ?? "" };
  if (client?.passAsText && prompt?.includes("@")) line = { ...line, ...client.passAsText(line, writeFile) };
  // A script may start any client, so it gets the variables that turn off `@path` in each of them.
  if (!client && (prompt === undefined || MENTION.test(prompt))) {
    line.env = Object.assign({}, line.env, ...CLIENTS.map(({ textVariables }) => textVariables));
  }
  const { input, ...guarded } = line;
  return { command: guarded, input, removeFiles: () => remove(folder) };
}
