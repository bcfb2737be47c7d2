// As much of the two libraries as we use. libraries.py fetches them when a site is built.

declare module "*/lib/onnxruntime.js" {
  export const env: { wasm: { wasmBinary: Uint8Array | undefined; numThreads: number } };
  export class Tensor {
    constructor(type: "int64", data: BigInt64Array);
    data: Float32Array | BigInt64Array;
  }
  export class InferenceSession {
    static create(graph: Uint8Array, options: object): Promise<InferenceSession>;
    run(inputs: Record<string, Tensor>): Promise<Record<string, Tensor>>;
  }
}

declare module "*/lib/tokenizers.js" {
  export class Tokenizer {
    constructor(pipeline: object, config: object);
    normalizer: ((text: string) => string) | null;
    pre_tokenizer: ((text: string) => string[]) | null;
    encode(text: string, options?: { text_pair?: string; add_special_tokens?: boolean }): { ids: number[] };
    token_to_id(token: string): number | undefined;
  }
}
