/** Where a caller shows only the ends of a stream, one of this size is not made into text whole. */
const HUGE_BYTES = 16 * 2 ** 20;
const END_BYTES = 24_000;

function endsOf(bytes: Buffer): string {
  const note = `[Cordon cut ${bytes.length - 2 * END_BYTES} of ${bytes.length} bytes here. Ask for less, or have it written to a file.]`;
  return `${bytes.subarray(0, END_BYTES)}\n${note}\n${bytes.subarray(-END_BYTES)}`;
}

/** Collects one stream of a command's output. At most it holds the bytes once, beside the text that they become. */
export class OutputBuffer {
  /** Most output is one chunk, which needs no buffer of its own. */
  #first: Buffer | undefined;
  /** It grows in place, and gives its memory back at once, where a list of chunks would wait for the collector. */
  #all: ArrayBuffer | undefined;

  constructor(private readonly maxBytes: number) {}

  add(chunk: Buffer): void {
    if (this.#first === undefined) {
      this.#first = chunk;
      return;
    }
    const chunks = this.#all ? [chunk] : [this.#first, chunk];
    this.#all ??= new ArrayBuffer(0, { maxByteLength: this.maxBytes });
    for (const bytes of chunks) {
      const offset = this.#all.byteLength;
      this.#all.resize(offset + bytes.length);
      new Uint8Array(this.#all, offset, bytes.length).set(bytes);
    }
  }

  /** Gives the text, and empties the buffer. */
  takeText(endsSuffice = false): string {
    const bytes = this.#all ? Buffer.from(this.#all, 0, this.#all.byteLength) : (this.#first ?? Buffer.of());
    const text = endsSuffice && bytes.length > HUGE_BYTES ? endsOf(bytes) : bytes.toString();
    this.#all?.resize(0);
    this.#first = this.#all = undefined;
    return text;
  }
}
