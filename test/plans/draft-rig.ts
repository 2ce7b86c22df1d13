// A plan rig whose agents can draft too.
import { readFileSync, writeFileSync } from "node:fs";
import { planRig } from "./rig.ts";

export const PLAN = "Shared words.\n\n## Task one: Do one\nWords.\n\n## Task two: Do two\nafter: one\n";

/** `planner` is a sh script. In it `$n` counts the planners' runs, and `reply` prints the nth of `replies`, or the last. */
export function draftRig(t, { planner = "reply", replies = [PLAN], ...options } = {}) {
  const rig = planRig(t, options);
  const start = 'cat > "$RIG/prompt"$$';
  const drafting = `if [ "$IAB_STEP" = plan ]; then
mark planners "$me"; n=$(wc -l < "$RIG/planners"); cat > "$RIG/prompt-plan-$((n))"
reply() { cat "$RIG/reply-$((n < ${replies.length} ? n : ${replies.length}))"; }
${planner}
exit; fi\n`;
  writeFileSync(
    rig.path("agent"),
    readFileSync(rig.path("agent"), "utf8").replace(start, () => drafting + start),
  );
  replies.forEach((reply, at) => writeFileSync(rig.path(`reply-${at + 1}`), reply));
  return {
    ...rig,
    read: (name) => readFileSync(`${rig.dir}/${name}`, "utf8"),
    async draft(...words) {
      const { code, stdout, stderr } = await rig.run("plan", "draft", ...words);
      return { code, stdout, text: stdout + stderr };
    },
  };
}
