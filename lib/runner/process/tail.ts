/** Keeps the last `size` bytes of a stream in a fixed buffer. */
export class Tail {
  readonly #ring: Buffer;
  total = 0;

  constructor(size: number) {
    this.#ring = Buffer.allocUnsafe(size);
  }

  add(chunk: Buffer): void {
    const size = this.#ring.length;
    const kept = chunk.subarray(Math.max(chunk.length - size, 0));
    const copied = kept.copy(this.#ring, (this.total + chunk.length - kept.length) % size);
    kept.copy(this.#ring, 0, copied);
    this.total += chunk.length;
  }

  bytes(): Buffer {
    const size = this.#ring.length;
    if (this.total <= size) return this.#ring.subarray(0, this.total);
    return Buffer.concat([this.#ring.subarray(this.total % size), this.#ring.subarray(0, this.total % size)]);
  }
}
