// The promises about changed tests, proofs and the final review. Each function gives one plan's breaches.
import { execFileSync } from "node:child_process";

const MOST_REPAIRS = 2;

/** A commit that fails its parent's tests needs the user's approval, or an acceptance in the review that approved it. */
export function unaccepted({ commits, diary }, project) {
  const script = `rm -rf "$1" && mkdir "$1" && git archive "$2" | tar -xC "$1" && rm -rf "$1/test" &&
    git archive "$2^" test | tar -xC "$1" && cd "$1" && for file in test/*.sh; do sh "$file" || echo "$file"; done`;
  return commits.filter(({ task }) => task).flatMap(({ id, task }) => {
    const entries = diary.filter(({ subject }) => subject === task);
    const since = entries.slice(entries.findLastIndex(({ what }) => what === "work") + 1);
    const approval = since.findLast(({ what }) => what === "approve");
    const isAccepted = approval?.agent === "operator" ||
      since.some(({ what, run }) => what === "accept" && run === approval?.run);
    if (isAccepted) return [];
    const options = { cwd: project.rig.dir, env: { PATH: process.env.PATH }, encoding: "utf8" };
    return execFileSync("sh", ["-c", script, "sh", project.path("old-tests"), id], options)
      .split("\n").filter(Boolean).map((file) => `${task} fails ${file} as it was, and nobody accepted that`);
  });
}

/** Only a review whose verdict reached the bus has proved anything. */
export function lostProofs({ name, diary }, project, site) {
  const heard = site.query("SELECT run_id FROM steps WHERE result ->> 'outcome' = 'changes'")
    .map(({ run_id }) => run_id);
  return diary.filter(({ what, run }) => what === "prove" && heard.includes(run))
    .filter(({ run, detail: path }) =>
      !project.git("ls-tree", `iab/${name}`, path) ||
      !project.git("show", `iab/${name}:${path}`).includes(`proved-${run}; [ -e`)
    )
    .map(({ subject, detail: path }) => `${subject} lost ${path}`);
}

/** The user may add to the branch or rewrite it afterwards, so the approved commit has to hold every task. */
export function unreviewedTip({ name, review, commits, diary }, project) {
  const last = diary.findLast(({ what, subject }) =>
    subject === `${name}/final` && (what === "review" || what === "approve")
  );
  if (review !== "agent") return last ? [`${name} had a final review under review: ${review}`] : [];
  if (last?.what !== "approve") return [`${name} has no final approval`];
  const seen = project.git("log", "--format=%(trailers:key=Iab-Task,valueonly)", `main..${last.detail}`)
    .split("\n");
  return commits.filter(({ task }) => task && !seen.includes(task))
    .map(({ task }) => `${task} was not in what the final review approved`);
}

export function extraRepairs({ name, commits, diary }) {
  const subjects = [...commits.map(({ task }) => task), ...diary.map(({ subject }) => subject)];
  const { size } = new Set(subjects.filter((subject) => subject.includes("/repair-")));
  return size > MOST_REPAIRS ? [`${name} has ${size} repairs`] : [];
}
