import { userInfo } from "node:os";
import { join } from "node:path";
import { BusError } from "../../base/errors.ts";
import type { Environment } from "../../project/folders.ts";
import { variable } from "../../project/programs.ts";
import { type Manager, xmlText } from "./manager.ts";

const CONSOLE_HOST = "%SystemRoot%\\System32\\conhost.exe";

export const taskScheduler: Manager = {
  noun: "scheduled task",
  program: "schtasks",
  definitionPath: ({ folder }) => join(folder, "task.xml"),
  definition({ description, argv }, env) {
    for (const word of argv) refuseVariables(word, env);
    // A trigger or a principal that is not the user's own would need elevation.
    const user = xmlText(accountName(env));
    const [command, ...args] = hasWindow(env) ? argv : [CONSOLE_HOST, "--headless", ...argv];
    // RestartOnFailure covers only a start that fails, and a logon trigger repeats only after the next logon.
    // So a time trigger fires every minute, and is ignored while the task runs.
    return `<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>${xmlText(description)}</Description></RegistrationInfo>
  <Triggers>
    <LogonTrigger><UserId>${user}</UserId></LogonTrigger>
    <TimeTrigger>
      <Repetition><Interval>PT1M</Interval></Repetition>
      <StartBoundary>2020-01-01T00:00:00</StartBoundary>
    </TimeTrigger>
  </Triggers>
  <Principals>
    <Principal id="Author">
      <UserId>${user}</UserId>
      <LogonType>InteractiveToken</LogonType>
      <RunLevel>LeastPrivilege</RunLevel>
    </Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <StartWhenAvailable>true</StartWhenAvailable>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>5</Priority>
  </Settings>
  <Actions Context="Author">
    <Exec>
      <Command>${xmlText(commandLineWord(command!))}</Command>
      <Arguments>${xmlText(args.map(commandLineWord).join(" "))}</Arguments>
    </Exec>
  </Actions>
</Task>
`;
  },
  encode: (definition) => Buffer.from(`\ufeff${definition.replaceAll("\n", "\r\n")}`, "utf16le"),
  start: (name, definitionPath) => [
    { args: ["/End", "/TN", name], mayFail: true },
    { args: ["/Create", "/TN", name, "/XML", definitionPath, "/F"] },
    { args: ["/Run", "/TN", name] },
  ],
  query: (name) => ({ args: ["/Query", "/TN", name] }),
  stop: (name) => [{ args: ["/End", "/TN", name], mayFail: true }, { args: ["/Delete", "/TN", name, "/F"] }],
  caveat(env) {
    const hiding = hasWindow(env)
      ? ""
      : ". It runs under conhost --headless, which security software may report " +
        "or block; to run it in a window instead, repeat this with IAB_SERVICE_WINDOW=1";
    return Promise.resolve(`it runs only while you are logged on and the machine is awake${hiding}`);
  },
};

function hasWindow(env: Environment): boolean {
  return variable(env, "IAB_SERVICE_WINDOW") === "1";
}

/** Over SSH, a local account's USERDOMAIN is WORKGROUP, which Task Scheduler cannot resolve. */
function accountName(env: Environment): string {
  const domain = variable(env, "USERDOMAIN");
  const authority = domain?.toUpperCase() === "WORKGROUP" ? variable(env, "COMPUTERNAME") : domain;
  return [authority, variable(env, "USERNAME") ?? userInfo().username].filter(Boolean).join("\\");
}

/** Quotes an argument for Windows, where backslashes are special only before a quote. */
function commandLineWord(word: string): string {
  return /^[^\s"]+$/.test(word) ? word : `"${word.replace(/(\\*)"/g, '$1$1\\"').replace(/(\\+)$/, "$1$1")}"`;
}

/** Task Scheduler replaces `%NAME%` in an action, and has no way to escape it. */
function refuseVariables(word: string, env: Environment): void {
  const name = word.split("%").slice(1, -1).find((name) => variable(env, name) !== undefined);
  if (name === undefined) return;
  throw new BusError(
    "invalid",
    `Task Scheduler would replace %${name}% in ${word} with that variable. Rename the folder.`,
  );
}
