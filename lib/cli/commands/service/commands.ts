import { choiceOption, command, listOption, option, positional, toggle } from "../../parse/command.ts";

const service = () => import("./service.ts");
const choiceArgs = {
  hub: toggle("The service that runs this data folder's hub, instead of this roster's supervisor"),
  platform: choiceOption(["linux", "macos", "windows"], "Whose service manager (default: this machine's)"),
};
const printSteps = toggle("Print the service manager's commands, and change nothing");

export const commands = [
  command({
    name: "service install",
    group: "Launch",
    summary: "Keep the supervisor, or the hub, running in the background",
    example: "service install --env ANTHROPIC_API_KEY",
    args: {
      print: toggle("Print the unit, plist or task, and change nothing"),
      env: listOption("NAMES", "Copy these variables into the service's private settings"),
      host: option("NAME", "As for supervise"),
      listen: option("ADDR", "With --hub: as for hub serve"),
      ...choiceArgs,
    },
    run: async (args, invocation) => (await service()).runInstall(invocation, args),
  }),
  command({
    name: "service status",
    group: "Launch",
    summary: "Say whether the service runs, and exit 1 if not",
    example: "service status",
    args: { print: printSteps, ...choiceArgs },
    run: async (args, invocation) => (await service()).runStatus(invocation, args),
  }),
  command({
    name: "service uninstall",
    group: "Launch",
    summary: "Stop and remove the service; open runs go on",
    example: "service uninstall",
    args: { print: printSteps, ...choiceArgs },
    run: async (args, invocation) => (await service()).runUninstall(invocation, args),
  }),
  command({
    name: "service run",
    summary: "Run a command with a service's settings; the service manager starts it",
    example: "service run FOLDER -- supervise",
    rest: "-- COMMAND...",
    args: { folder: positional("The service's folder") },
    run: async ({ folder }, invocation) => (await service()).runService(invocation, folder),
  }),
];
