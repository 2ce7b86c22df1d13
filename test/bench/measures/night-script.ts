// The night that `--only night` runs, and a bound on its best schedule. Times are in minutes of that night.

/** In the plan's order of preference. An agent takes a step's minutes times its pace. */
export const PACES = { a: 1, b: 1, c: 1.2, d: 1.4 };
/** A third of a night of eight hours. */
export const LIMIT = { agent: "a", from: 160, until: 320 };

/** Each task's id, minutes of work, and the tasks that it follows, listed by area as a person would. */
const GRAPH = `
  schema 30
  config 15
  layout 30
  ci 15
  fixtures 15 schema
  logging 15 config
  users 30 schema
  sessions 30 users config
  login-page 30 sessions layout
  mail 30 config
  reset-password 30 sessions mail
  profile-page 15 login-page
  roles 15 users
  products 30 schema
  images 30 products config
  search 60 products fixtures
  list-page 30 products layout
  product-page 30 list-page images
  search-page 30 search list-page
  stock 30 products
  import-csv 60 stock images
  cart 30 products sessions
  cart-page 30 cart layout
  taxes 30 config
  shipping 30 config
  coupons 30 cart
  orders 60 cart stock taxes
  payments 60 orders
  checkout-page 30 payments cart-page shipping
  receipts 15 orders mail
  refunds 30 payments
  admin 30 roles layout
  admin-products 30 admin import-csv
  admin-orders 30 admin orders
  reports 30 admin orders
  translations 30 product-page cart-page
  api-docs 15 orders search
  deploy 15 ci logging
  browser-tests 30 checkout-page search-page ci
  guide 15 checkout-page admin-orders admin-products`;
/** The first round of these ends in a review that asks for changes, or in failing tests. */
const SETBACKS = {
  sessions: "changes",
  orders: "changes",
  "import-csv": "changes",
  "admin-orders": "changes",
  search: "failed",
  taxes: "failed",
  "cart-page": "failed",
};

export const TASKS = GRAPH.trim().split("\n").map((line) => {
  const [id, minutes, ...after] = line.trim().split(" ");
  return { id, after, steps: stepsOf(Number(minutes), SETBACKS[id]) };
});

/** The agents' steps of one task, in order. A review and a second round each take a third of the first work. */
function stepsOf(minutes, setback) {
  const step = (kind, round, share, more) => ({
    kind,
    round,
    minutes: minutes * share,
    ...more,
  });
  if (!setback) return [step("work", 1, 1), step("review", 1, 1 / 3)];
  return [
    step("work", 1, 1, { fails: setback === "failed" }),
    ...setback === "changes" ? [step("review", 1, 1 / 3, { fails: true })] : [],
    step("work", 2, 1 / 3),
    step("review", 2, 1 / 3),
  ];
}

/** The review of the whole branch, which follows every task. */
export const FINAL_MINUTES = 15;

/** Besides the tasks' steps there are the final review and, since nothing can foresee the limit, the run that meets it. */
export const NECESSARY_RUNS = TASKS.flatMap(({ steps }) => steps).length + 2;

/**
 * No schedule is shorter, even one that knows every time and the limit, moves a step between agents at will (as
 * escalation does), lets authors review themselves, and tests and merges in no time.
 * Each task must be listed after those that it follows.
 *
 * At the fastest pace a task needs `head` minutes before it and `tail` after it. So, for any `early` and `late`,
 * a known amount of work fits neither in the first `early` minutes nor in the last `late`, and the agents have to
 * do it in between.
 */
export function lowerBound() {
  const fastest = Math.min(...Object.values(PACES));
  const lengthOf = (steps) => fastest * sum(steps.map(({ minutes }) => minutes));
  const spans = new Map(
    TASKS.map((
      { id, steps },
    ) => [id, { length: lengthOf(steps), head: 0, tail: 0 }]),
  );
  const edges = TASKS.flatMap(({ id, after }) => after.map((need) => [spans.get(need), spans.get(id)]));
  for (const [first, then] of edges) {
    then.head = Math.max(then.head, first.head + first.length);
  }
  for (const [first, then] of edges.toReversed()) {
    first.tail = Math.max(first.tail, then.tail + then.length);
  }

  const speed = sum(Object.values(PACES).map((pace) => fastest / pace));
  const limitedSpeed = speed - fastest / PACES[LIMIT.agent];
  const endOfWork = (start, work) => {
    const before = Math.min(work, Math.max(LIMIT.from - start, 0) * speed);
    const during = Math.min(
      work - before,
      Math.max(LIMIT.until - Math.max(LIMIT.from, start), 0) * limitedSpeed,
    );
    return start + during / limitedSpeed + (work - during) / speed;
  };
  const all = [...spans.values()];
  const bounds = all.flatMap(({ head: early }) =>
    all.map(({ tail: late }) => {
      const work = sum(all.map(({ length, head, tail }) =>
        Math.max(
          length - Math.max(early - head, 0) - Math.max(late - tail, 0),
          0,
        )
      ));
      return work > 0 ? endOfWork(early, work) + late : 0;
    })
  );
  return Math.max(...bounds, ...all.map(({ head, length }) => head + length)) + fastest * FINAL_MINUTES;
}

function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}
