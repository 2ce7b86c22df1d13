// Which test files run when. Each entry is the start of a path below test/.

/** One file for each thing that differs between runtimes: SQLite, sockets, TLS, processes, signals and streams. */
export const SMOKE = [
  "bus/tasks/lifecycle.test.ts",
  "bus/waits/waits.test.ts",
  "cli/demo.test.ts",
  "cli/text.test.ts",
  "compatibility/formats.test.ts",
  "hub/server.test.ts",
  "mcp/server.test.ts",
  "runner/process/trees.test.ts",
  "store/sqlite-driver.test.ts",
  "ui/server.test.ts",
];

/** These repeat what shorter tests show, under kills, random input, installs or a browser. Slowest first. */
export const LONG = [
  "soak/",
  "runtime/packaging.test.ts",
  "plans/kills.test.ts",
  "runner/keeper/deaths.test.ts",
  "hub/outages.test.ts",
  "hub/machines.test.ts",
  "ui/morning.test.ts",
  "bus/model",
];
