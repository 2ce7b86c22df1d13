// The drawer for a plan's own steps: the last test and the final review of its whole branch.
import { usePage } from "../connection.ts";
import { useRead, whenRead } from "../requests.tsx";
import { RunList } from "./run.tsx";

export function FinalPanel({ id }: { id: string }) {
  const reading = useRead("runsFor", { id }, usePage().overview.seq);
  return whenRead(reading, (runs) => (
    <>
      <h2 id="drawer-title">The checks of the whole branch</h2>
      {runs.length === 0 && <p class="dim">None is among the latest runs.</p>}
      <RunList runs={runs} unfolded={1} />
    </>
  ));
}
