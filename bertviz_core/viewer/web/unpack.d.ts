export class Stack {
  constructor(data: Uint8Array | Uint16Array | Float32Array, shape: number[]);
}

// biome-ignore lint/suspicious/noExplicitAny: a packet has whatever fields its writer gave it
export function unpack(bytes: Uint8Array): any;
