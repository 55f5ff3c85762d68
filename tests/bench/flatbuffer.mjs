/**
 * A FlatBuffer. A table is an object of fields by number, and a field is a whole number of up to 32 bits, a
 * table, an array of tables, or a typed array.
 */
export function flatBuffer(root, identifier) {
  const chunks = [];
  let size = 0;
  const append = (view) => {
    chunks.push(Buffer.from(view.buffer, view.byteOffset, view.byteLength));
    return (size += view.byteLength) - view.byteLength;
  };
  /** Pads until `ahead` more bytes would end on a boundary of 16. */
  const align = (ahead) => append(new Uint8Array(-(size + ahead) & 15));

  /** Writes a first word and then one for each item, with what they point to after them. */
  function writeWords(first, items) {
    const words = Int32Array.of(first, ...items.map(() => 0));
    const start = append(words);
    items.forEach(
      (item, i) => (words[i + 1] = typeof item === 'number' ? item : write(item) - start - 4 * i - 4),
    );
    return start;
  }

  function write(value) {
    align(4);
    if (Array.isArray(value)) return writeWords(value.length, value);
    if (ArrayBuffer.isView(value)) {
      const start = append(Int32Array.of(value.length));
      append(value);
      return start;
    }
    const numbers = Object.keys(value).map(Number);
    const places = Array.from(
      { length: (numbers.at(-1) ?? -1) + 1 },
      (_, field) => 4 * (numbers.indexOf(field) + 1),
    );
    const layout = append(Uint16Array.of(4 + 2 * places.length, 4 + 4 * numbers.length, ...places));
    align(0);
    return writeWords(size - layout, Object.values(value));
  }

  const head = new Int32Array(1);
  append(head);
  append(Buffer.from(identifier));
  head[0] = write(root);
  return Buffer.concat(chunks);
}
