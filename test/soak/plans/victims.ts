// Aims the blows. Git and the scripts live for milliseconds, so each says through a pipe that it has started, and a
// blow waits for the next start of its kind. Those starts also pace the blows, whatever the machine's speed.
import { execFileSync } from "node:child_process";
import { sleep } from "../../../lib/base/time.ts";
import { readIfAlive } from "../../../lib/runner/process/process-table.ts";
import { randomStream } from "../chaos.ts";

const STARTS_PER_BLOW = 30;

/** Each place that a start names: what runs there, and for about how many milliseconds. */
const PLACES = {
  git: ["git", 3],
  ref: ["git", 4],
  branch: ["git", 4],
  setup: ["setup", 20],
  verify: ["verify", 20],
  work: ["author", 50],
  review: ["reviewer", 30],
  last: ["last verify", 20],
  final: ["final reviewer", 30],
};

const OWN_STEPS = ["last", "final"];

/** iab's own processes, by their command lines. */
const PROGRAMS = {
  "keeper": / keeper$/,
  "plan run": / plan run /,
  "plan update": / plan update /,
  "plan revise": / plan revise /,
  "supervisor": / supervise /,
  "detached server": / plan-server /,
  "command": / (answer|approve|take|requeue|resume|budget|plan show) /,
};

/** A blow hits what starts at a place, or the keeper that started it, or one of iab's processes at any moment. */
const BLOWS = [
  ...Object.keys(PLACES).map((place) => ({ place, hitsParent: true })),
  ...Object.keys(PROGRAMS).map((program) => ({ program })),
  // These cost no new start of iab, so there can be more of them.
  ...[...Object.keys(PLACES), "git", "git"].flatMap((
    place,
  ) => [{ place }, { place }]),
];

export function startBlows({ rig, seed, chaos, calm }, onBlow, startsPerBlow = STARTS_PER_BLOW) {
  const random = randomStream(seed, "aim");
  // The plan's own steps are rare, so their first blows are due from the start.
  const due = new Set(BLOWS.filter(({ place }) => OWN_STEPS.includes(place)));
  let [deck, starts] = [[], 0];
  const land = (blow, kind, pid) => kind && !calm.aborted && chaos.hit(kind, pid) ? onBlow() : due.add(blow);

  const onStart = (line) => {
    if (calm.aborted) return;
    const [place, pid, parent] = line.split(" ");
    if (++starts % startsPerBlow === 0) {
      if (deck.length === 0) deck = random.shuffle(BLOWS);
      due.add(deck.pop());
    }
    if (starts % 10 === 0) strikePrograms();
    const blow = [...due].find((blow) => blow.place === place);
    if (!due.delete(blow)) return;
    const [kind, lifeMs] = PLACES[place];
    const strike = () => {
      if (!blow.hitsParent) return land(blow, kind, +pid);
      const starter = chaos.commandLine(parent).includes("bwrap ") ? parentOf(parent) : +parent;
      const program = programOf(chaos.commandLine(starter));
      land(blow, program && OWN_STEPS.includes(place) ? `keeper of the ${kind}` : program, starter);
    };
    const delayMs = Math.floor(
      random.next() * lifeMs * (blow.hitsParent ? 2 : 1),
    );
    if (delayMs === 0) strike();
    else sleep(delayMs).then(strike);
  };

  const strikePrograms = () => {
    const blows = [...due].filter(({ program }) => program);
    const running = blows.length > 0 ? chaos.processes() : [];
    for (const blow of blows) {
      due.delete(blow);
      const victim = random.pick(
        running.filter(({ line }) => programOf(line) === blow.program),
      );
      land(blow, victim && blow.program, victim?.pid);
    }
  };

  const pipe = `${rig.root}/starts`;
  execFileSync("mkfifo", [pipe]);
  // Open for writing too, the pipe never ends. With another HOME, its reader is neither a victim nor a leftover.
  rig.start(["sh", "-c", 'exec cat <> "$0"', pipe], {
    env: { HOME: "/" },
    onLine: onStart,
  });
}

function parentOf(pid) {
  return Number(/^PPid:\s*(\d+)/m.exec(readIfAlive(`/proc/${pid}/status`))?.[1]);
}

function programOf(line) {
  return /\.m?js /.test(line) ? Object.keys(PROGRAMS).find((name) => PROGRAMS[name].test(line)) : undefined;
}
