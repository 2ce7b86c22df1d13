import assert from "node:assert/strict";
import { resetTimeIn } from "../../../lib/clients/output/reset-time.ts";
import { test } from "../../support/scratch.ts";

/** The message, the client's zone, the time now, and the reset. Times are in UTC. */
const RESETS = [
  ["You've hit your 5-hour limit · resets 10:20pm (UTC)", undefined, "2026-03-04T20:00", "2026-03-04T22:20"],
  ["resets 2am (UTC)", undefined, "2026-12-31T23:30", "2027-01-01T02:00"],
  ["resets 12am (UTC)", undefined, "2026-03-04T23:30", "2026-03-05T00:00"],
  ["resets 12:05pm (UTC)", undefined, "2026-03-04T09:00", "2026-03-04T12:05"],
  ["resets 8:30am (Asia/Tokyo)", "America/Bogota", "2026-03-04T20:00", "2026-03-04T23:30"],
  ["resets 9pm (America/Los_Angeles)", undefined, "2026-03-05T01:00", "2026-03-05T05:00"],
  ["or try again at 1:19 AM.", "Asia/Kolkata", "2026-03-04T17:00", "2026-03-04T19:49"],
  // The clocks change in between.
  ["resets 4am (Europe/Berlin)", undefined, "2026-03-28T23:00", "2026-03-29T02:00"],
  ["resets 1:30am (America/New_York)", undefined, "2026-03-08T04:00", "2026-03-08T06:30"],
  [
    "weekly limit · resets Jan 2, 10:59am (America/New_York)",
    undefined,
    "2026-12-29T12:00",
    "2027-01-02T15:59",
  ],
  ["resets Oct 9 at 10am (Europe/London)", undefined, "2026-10-05T12:00", "2026-10-09T09:00"],
  ["try again at Feb 23rd, 2026 9:01\u202fPM.", "UTC", "2026-02-20T12:00", "2026-02-23T21:01"],
  // Refused again in the very minute that the message names.
  ["try again at 11:59 PM.", "UTC", "2026-03-04T23:59:02", "2026-03-05T00:00"],
  ["try again in 4 days 2 hours and 1 minute.", undefined, "2026-03-01T00:00", "2026-03-05T02:01"],
  ["Your quota will reset after 1h2m3s.", undefined, "2026-03-01T00:00", "2026-03-01T01:02:03"],
  ["Please retry in 34.5s.", undefined, "2026-03-01T00:00", "2026-03-01T00:00:34.500"],
  ["Please try again in 20ms.", undefined, "2026-03-01T00:00", "2026-03-01T00:00:00.020"],
];

test("a reset is right across midnight, in another zone, and on a later date", () => {
  for (const [words, zone, now, reset] of RESETS) {
    assert.equal(resetTimeIn(words, zone, Date.parse(`${now}Z`)), Date.parse(`${reset}Z`), words);
  }
});

test("with no zone named, a time is this machine's", () => {
  const now = new Date(2026, 5, 1, 23, 0).getTime();
  assert.equal(resetTimeIn("try again at 1:19 AM.", undefined, now), new Date(2026, 5, 2, 1, 19).getTime());
});

test("a message with no time, or with an unknown zone, gives none", () => {
  for (const words of ["try again later.", "resets 3pm (Mars/Olympus)", "retry in a moment", "it is 3pm"]) {
    assert.equal(resetTimeIn(words), undefined, words);
  }
});
