// The interface to a database, which SQLite and PostgreSQL both implement.
export type Param = string | number | null;

/** One transaction. Statements use `?` placeholders and only SQL that SQLite and PostgreSQL both accept. */
export interface Tx {
  /** The bus's clock when the transaction began, in milliseconds. */
  readonly now: number;
  readonly writable: boolean;
  all<Row>(sql: string, ...params: Param[]): Promise<Row[]>;
  get<Row>(sql: string, ...params: Param[]): Promise<Row | undefined>;
  /** Returns the number of rows changed. */
  run(sql: string, ...params: Param[]): Promise<number>;
  /** Runs an INSERT of one row, and returns the `seq` that it got. */
  insert(sql: string, ...params: Param[]): Promise<number>;
  /** Wakes every process's change listeners once this transaction has committed. */
  ring(): void;
}

export interface WriteOptions {
  /** False for what is renewed anyway, such as presence: a power cut may then lose the commit. */
  durable?: boolean;
  /** Rolls the transaction back, and still returns its result. */
  dryRun?: boolean;
}

export interface Store {
  /** Names the bus in messages; never holds a password. */
  readonly label: string;
  /** Goes up each time that the bus's file is replaced, as by a restore. The journal has no event for that. */
  readonly generation?: number;
  /** Sees one consistent snapshot. */
  read<T>(work: (tx: Tx) => Promise<T>): Promise<T>;
  /** Runs alone among all writers, so sequence order is commit order. A throw rolls everything back. */
  write<T>(work: (tx: Tx) => Promise<T>, options?: WriteOptions): Promise<T>;
  /**
   * Calls `listener` after each commit that called `ring`, at most `pollMs` late, and sometimes for no reason.
   * Resolves, once it is listening, to the function that stops it.
   */
  onChange(listener: () => void, pollMs: number): Promise<() => void>;
  close(): Promise<void>;
}

export interface Upgrade {
  /** The store's label. */
  bus: string;
  from: number;
  to: number;
}

export interface StoreOptions {
  /** Runs under the write lock, before a bus of an older format is migrated. Throws to leave the bus as it is. */
  beforeUpgrade?(tx: Tx, upgrade: Upgrade): Promise<void>;
  afterUpgrade?(upgrade: Upgrade, backup: string | undefined): Promise<void>;
  /** Replaces the engine's clock, so that tests can jump in time. */
  clock?: () => number;
  /** `normal` trades the last commits before a power cut for speed. */
  sync?: "full" | "normal";
}
