import assert from "node:assert/strict";
import { readVerdict } from "../../lib/plans/prompts/final-message.ts";
import { test } from "../support/scratch.ts";

test("verdicts that disagree never approve, and a last word of changes goes to the author", () => {
  const verdicts = {
    changes: [
      "VERDICT: approve\nWait, a bug\nVERDICT: changes",
      "Fix x.\nVERDICT: changes\nThanks.",
      "VERDICT: approve\nWait, a bug\n**Final verdict:** request_changes\nSorry.",
    ],
    no_verdict: [
      "A bug.\nVERDICT: changes\nOr not.\nVERDICT: approve",
      "VERDICT: approve\nVERDICT: only once x is fixed\nBye.",
      "VERDICT: approve\nNo, wait. My verdict: changes, since x breaks.",
      "VERDICT: approve\n- **VERDICT**: changes\nBye.",
      "VERDICT: approve\n## Verdict:\nchanges",
    ],
    approved: ["VERDICT: approve\nThe changes are fine.\nVERDICT: approve\nBye."],
  };
  for (const [outcome, messages] of Object.entries(verdicts)) {
    for (const message of messages) assert.equal(readVerdict(message).outcome, outcome, message);
  }
  assert.deepEqual(readVerdict("VERDICT: approve\nWait, a bug\nVERDICT: changes\nPlease fix that."), {
    outcome: "changes",
    text: "Wait, a bug\nPlease fix that.",
  });
});
