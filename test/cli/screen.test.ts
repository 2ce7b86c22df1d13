import assert from "node:assert/strict";
import { fit, lineWidth, wrap } from "../../lib/cli/views/screen.ts";
import { test } from "../support/scratch.ts";

const textOf = (line) => line.map((span) => typeof span === "string" ? span : span[0]).join("");

test("text is measured, cut and wrapped by whole characters as a terminal shows them", () => {
  for (const [char, width] of [["e\u0301", 1], ["語", 2], ["❤️", 2], ["👨‍👩‍👧", 2], ["🇯🇵", 2]]) {
    assert.equal(lineWidth([char]), width, char);
    assert.equal(textOf(fit(char.repeat(20), 9)), `${char.repeat(8 / width)}…`);
    assert.deepEqual(
      wrap([], char.repeat(20 / width), 10).map(textOf),
      Array(2).fill(char.repeat(10 / width)),
    );
  }
});
