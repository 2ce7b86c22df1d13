import { join } from "node:path";
import { homeFolder, realPath } from "../../project/folders.ts";
import { type Manager, xmlText } from "./manager.ts";

const domain = () => `gui/${process.getuid?.()}`;

const PROTECTED = ["Desktop", "Documents", "Downloads", "Library/Mobile Documents", "Library/CloudStorage"];

// Without ProcessType, launchd would throttle the agents' builds and tests too.
export const launchd: Manager = {
  noun: "launchd agent",
  program: "launchctl",
  definitionPath: ({ name }, env) => join(homeFolder(env), "Library", "LaunchAgents", `${name}.plist`),
  definition: ({ name, argv, log }) =>
    `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key><string>${name}</string>
  <key>ProgramArguments</key>
  <array>
${argv.map((word) => `    <string>${xmlText(word)}</string>`).join("\n")}
  </array>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><true/>
  <key>AbandonProcessGroup</key><true/>
  <key>ProcessType</key><string>Interactive</string>
  <key>StandardErrorPath</key><string>${xmlText(log)}</string>
</dict>
</plist>
`,
  start: (name, definitionPath) => [
    { args: ["bootout", `${domain()}/${name}`], mayFail: true },
    { args: ["enable", `${domain()}/${name}`] },
    // It is refused until the earlier one has ended, which bootout does not wait for.
    { args: ["bootstrap", domain(), definitionPath], tries: 10 },
  ],
  query: (name) => ({ args: ["print", `${domain()}/${name}`] }),
  stop: (name) => [{ args: ["bootout", `${domain()}/${name}`] }],
  caveat: () => Promise.resolve("it runs only while you are logged in at this Mac and it is awake"),
  folderCaveat(folder, env) {
    const home = realPath(homeFolder(env));
    const guarded = [...PROTECTED.map((name) => join(home, name)), "/Volumes"]
      .find((root) => `${folder}/`.startsWith(`${root}/`));
    return guarded &&
      `macOS may deny a launchd agent access to ${guarded}. If its log says "operation not permitted", move ` +
        "the project, or allow that access under Privacy & Security in System Settings.";
  },
};
