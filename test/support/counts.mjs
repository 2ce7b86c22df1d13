/** How many tests passed, failed and were skipped, from the summary that Node or Deno printed for one file. */
export function countTests(output, exitCode) {
  const denoSummary = output.match(/^(ok|FAILED) \| .*/gm)?.at(-1) ?? "";
  const ofDeno = (word) => Number(new RegExp(`(\\d+) ${word}`).exec(denoSummary)?.[1] ?? 0);
  const ofNode = (word) =>
    Number(
      [...output.matchAll(new RegExp(`^ℹ ${word} (\\d+)$`, "gm"))].at(-1)
        ?.[1] ?? 0,
    );
  const passed = ofDeno("passed") + ofNode("pass");
  const failed = ofDeno("failed") + ofNode("fail") + ofNode("cancelled");
  const skipped = ofDeno("ignored") + ofNode("skipped");
  // A file that crashed, or that ran no test, is a failure even if no test says so.
  const isBroken = exitCode !== 0 || passed + skipped === 0;
  return { passed, failed: failed || Number(isBroken), skipped };
}
