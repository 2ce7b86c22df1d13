import { join } from "node:path";
import { firstSet, homeFolder } from "../../project/folders.ts";
import { askProgram, type Manager, type Step } from "./manager.ts";

const user = (...args: string[]): Step => ({ args: ["--user", ...args] });

export const systemd: Manager = {
  noun: "systemd user unit",
  program: "systemctl",
  journal: (name) => `journalctl --user -u ${name}`,
  definitionPath({ name }, env) {
    const config = firstSet(env, "XDG_CONFIG_HOME")?.value ?? join(homeFolder(env), ".config");
    return join(config, "systemd", "user", `${name}.service`);
  },
  definition: ({ description, argv }) =>
    `[Unit]
Description=${description}
StartLimitIntervalSec=0

[Service]
ExecStart=${startable(argv).map(unitWord).join(" ")}
Restart=always
RestartSec=5
# Runs outlive their supervisor, and one that runs out of memory must not stop it.
KillMode=process
OOMPolicy=continue

[Install]
WantedBy=default.target
`,
  start: (
    name,
  ) => [user("daemon-reload"), user("enable", `${name}.service`), user("restart", `${name}.service`)],
  query: (name) => user("is-enabled", `${name}.service`),
  stop: (name) => [user("disable", "--now", `${name}.service`)],
  reload: user("daemon-reload"),
  async caveat(env) {
    const linger = await askProgram("loginctl", ["show-user", `${process.getuid?.()}`, "-p", "Linger"], env);
    if (linger?.said === "Linger=yes") return undefined;
    return "it stops when you log out, and does not start at boot, until you run: loginctl enable-linger";
  },
};

/** systemd refuses a program whose path has a quote or a backslash, and reads `$` there differently. */
function startable(argv: string[]): string[] {
  return /["'\\$]/.test(argv[0]!) ? ["/bin/sh", "-c", 'exec "$@"', "sh", ...argv] : argv;
}

/** Within the quotes, `%` would still be a specifier and `$` a variable. */
function unitWord(word: string): string {
  return /^[\w@+=:,./-]+$/.test(word) ? word : `"${word.replace(/["\\]/g, "\\$&").replace(/[%$]/g, "$&$&")}"`;
}
