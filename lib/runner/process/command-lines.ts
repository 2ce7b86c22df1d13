import { processTable, ps, readIfAlive } from "./process-table.ts";
import { askPowerShell } from "./windows-processes.ts";

const WINDOWS_QUERY = "[Console]::OutputEncoding = [Text.Encoding]::UTF8; Get-CimInstance Win32_Process | " +
  "ForEach-Object { '{0} {1}' -f $_.ProcessId, $_.CommandLine }";

/** How each live process was started, with spaces between its words. Empty if Windows does not say. */
export function commandLines(): { pid: number; line: string }[] {
  if (process.platform === "linux") {
    return processTable.all().map(({ pid }) => ({
      pid,
      line: Buffer.from(readIfAlive(`/proc/${pid}/cmdline`), "latin1").toString().replaceAll("\0", " ")
        .trim(),
    }));
  }
  const rows = process.platform === "win32"
    ? askPowerShell(WINDOWS_QUERY).split("\n")
    : ps("-ww", "-o", "pid=,command=");
  return rows.flatMap((row) => {
    const [, pid, line] = /^(\d+) +(.*)$/.exec(row.trim()) ?? [];
    return line ? { pid: Number(pid), line } : [];
  });
}
