// Downloads in parts, each of which is kept for the next visit.
// They are kept in IndexedDB and checked by fetch itself: over plain HTTP there is no Cache API and no crypto.subtle.

/** @import { Download, Manifest, ModelEntry, Part } from "./live.js" */

const PARTS_AT_ONCE = 3;

export class DownloadError extends Error {}

/** @type {(manifest: Manifest, model: ModelEntry) => Download[]} */
export const downloadsOf = (manifest, model) => [manifest.runtime, model.vocabulary, model.graph, model.weights];

/** The parts that this browser has. Where storage is forbidden or full, it finds and keeps nothing. */
export class PartStore {
  /** @param {URL} folder the site's live/. Other sites on the host have their own store. */
  constructor(folder) {
    this.folder = folder;
    /** @type {Promise<IDBDatabase>} */
    this.database = new Promise((resolve, reject) => {
      const opening = indexedDB.open(`bert-explorer ${folder.pathname}`);
      opening.onupgradeneeded = () => opening.result.createObjectStore("parts");
      opening.onsuccess = () => resolve(opening.result);
      opening.onerror = () => reject(opening.error);
    });
  }

  /**
   * The request's result, or undefined if it failed.
   * @template T
   * @param {IDBTransactionMode} mode
   * @param {(parts: IDBObjectStore) => IDBRequest<T>} ask
   * @returns {Promise<T | undefined>}
   */
  async request(mode, ask) {
    try {
      const transaction = (await this.database).transaction("parts", mode);
      const request = ask(transaction.objectStore("parts"));
      return await new Promise((resolve) => {
        transaction.oncomplete = () => resolve(request.result);
        transaction.onabort = () => resolve(undefined);
      });
    } catch {
      return undefined;
    }
  }

  async paths() {
    return new Set(((await this.request("readonly", (parts) => parts.getAllKeys())) ?? []).map(String));
  }

  /** Make room: the site may have had another model before. @param {Manifest} manifest */
  async dropOutdated(manifest) {
    const outdated = await this.paths();
    for (const download of manifest.models.flatMap((model) => downloadsOf(manifest, model))) {
      for (const { path } of download.parts) outdated.delete(path);
    }
    for (const path of outdated) await this.request("readwrite", (parts) => parts.delete(path));
  }

  /**
   * As a Blob, which is stored without further copies in the tab's memory.
   * @param {Part} part
   * @returns {Promise<{ content: Blob, isKept: boolean }>}
   */
  async get({ path, integrity }) {
    const kept = await this.request("readonly", (parts) => parts.get(path));
    if (kept) return { content: kept, isKept: true };
    const content = await fetch(new URL(path, this.folder), { integrity, cache: "no-store" })
      .then((response) => (response.ok ? response.blob() : undefined))
      .catch(() => undefined);
    if (!content) throw new DownloadError(path);
    return { content, isKept: Boolean(await this.request("readwrite", (parts) => parts.put(content, path))) };
  }

  /**
   * The whole file.
   * @param {Download} download
   * @param {(bytes: number, isKept: boolean) => void} onPart
   */
  async assemble({ bytes, deflated, parts }, onPart) {
    const whole = new Uint8Array(bytes);
    const waiting = [...parts];
    const takeParts = async () => {
      for (let part = waiting.shift(); part; part = waiting.shift()) {
        const { content, isKept } = await this.get(part);
        whole.set(new Uint8Array(await content.arrayBuffer()), part.start);
        onPart(part.bytes, isKept);
      }
    };
    // After a failure the other parts still arrive, so that the next try has less to fetch.
    for (const outcome of await Promise.allSettled(Array.from({ length: PARTS_AT_ONCE }, takeParts))) {
      if (outcome.status === "rejected") throw outcome.reason;
    }
    if (!deflated) return whole;
    const inflated = new Blob([whole]).stream().pipeThrough(new DecompressionStream("deflate"));
    return new Uint8Array(await new Response(inflated).arrayBuffer());
  }
}
