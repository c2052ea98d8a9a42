// Just enough of the protocol buffers wire format to look inside a message.

/** A message's fields by number. An integer is a bigint; every other value is its bytes. */
export class Message {
  readonly #fields = new Map<number, (Buffer | bigint)[]>();

  constructor(bytes: Buffer = Buffer.alloc(0)) {
    let at = 0;
    const take = (length: number): Buffer => {
      if (at + length > bytes.length) throw new Error("The message ends too soon.");
      at += length;
      return bytes.subarray(at - length, at);
    };
    const varint = (): bigint => {
      let value = 0n;
      for (let shift = 0n; shift < 70n; shift += 7n) {
        const byte = bytes.readUInt8(at++);
        value |= BigInt(byte & 0x7f) << shift;
        if (byte < 0x80) return value;
      }
      throw new Error("The message holds an integer of more than 64 bits.");
    };
    const readers = { 0: varint, 1: () => take(8), 2: () => take(Number(varint())), 5: () => take(4) };
    while (at < bytes.length) {
      const tag = Number(varint());
      const read = readers[(tag & 7) as keyof typeof readers];
      if (!read) throw new Error(`The message uses the unknown wire type ${tag & 7}.`);
      const values = this.#fields.get(tag >>> 3) ?? [];
      values.push(read());
      this.#fields.set(tag >>> 3, values);
    }
  }

  integer(field: number): bigint | undefined {
    return this.#fields.get(field)?.findLast((value) => typeof value === "bigint");
  }

  bytes(field: number): Buffer | undefined {
    return this.#fields.get(field)?.findLast(Buffer.isBuffer);
  }

  text(field: number): string | undefined {
    return this.bytes(field)?.toString();
  }

  message(field: number): Message {
    return new Message(this.bytes(field));
  }

  messages(field: number): Message[] {
    return (this.#fields.get(field) ?? []).filter(Buffer.isBuffer).map((bytes) => new Message(bytes));
  }
}
