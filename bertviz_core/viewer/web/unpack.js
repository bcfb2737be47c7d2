// Reads the packets that packing.py writes.

const ARRAY_TYPES = { uint8: Uint8Array, uint16: Uint16Array, float32: Float32Array };

/** A stack of matrices, decoded one at a time because all of them can be very large. */
export class Stack {
  constructor(data, shape) {
    this.data = data;
    [this.height, this.width] = shape.slice(-2);
    this.coarse = data instanceof Uint8Array;
    this.rounded = !(data instanceof Float32Array); // weights that differ may then arrive as equal
    this.scale = 1 / (this.coarse ? 255 : 65535) ** 2; // whole numbers hold √weight
  }

  at(index, row, column) {
    const stored = this.data[(index * this.height + row) * this.width + column];
    return this.data instanceof Float32Array ? stored : stored * stored * this.scale;
  }

  matrix(index = 0) {
    const { data, height, width, scale } = this;
    const stored = data.subarray(index * height * width, (index + 1) * height * width);
    if (data instanceof Float32Array) return { values: stored, height, width };
    const values = new Float32Array(stored.length);
    for (let i = 0; i < stored.length; i++) values[i] = stored[i] * stored[i] * scale;
    return { values, height, width };
  }
}

/** The header's fields, with a Stack for each array that it lists. */
export function unpack(bytes) {
  const length = new DataView(bytes.buffer, bytes.byteOffset).getUint32(0, true);
  const packet = JSON.parse(new TextDecoder().decode(bytes.subarray(4, 4 + length)));
  let offset = 4 + length;
  for (const { name, type, shape } of packet.arrays) {
    const size = shape.reduce((a, b) => a * b) * ARRAY_TYPES[type].BYTES_PER_ELEMENT;
    const aligned = new Uint8Array(bytes.subarray(offset, offset + size)); // a copy starts at offset 0
    packet[name] = new Stack(new ARRAY_TYPES[type](aligned.buffer), shape);
    offset += size;
  }
  return packet;
}
