// One run's frames, fetched from the server as they are computed. The page is not rerun for that.

const POLL_EVERY = 350; // milliseconds

export class Feed {
  frames = [];
  status = "";
  awaited = false; // the page was made while the run was being trained, which may be over before we first ask

  /** `onNews(settled)` is called after each answer; `settled` if the run has just stopped being trained. */
  constructor(id, onNews) {
    Object.assign(this, { id, onNews });
  }

  get active() {
    return this.status === "queued" || this.status === "running";
  }

  get step() {
    return this.frames.at(-1)?.step ?? -1;
  }

  /** The latest frame at or before a step. */
  at(step) {
    return this.frames.findLast((frame) => frame.step <= step);
  }

  async poll() {
    clearTimeout(this.timer);
    const turn = (this.turn = {});
    const base = location.pathname.replace(/\/[^/]+\/?$/, "");
    const news = await fetch(`${base}/runs/${this.id}/frames?after=${this.step}`)
      .then((response) => response.json())
      .catch(() => undefined);
    if (turn !== this.turn) return; // closed, or asked again since
    this.unreachable = !news;
    if (news) Object.assign(this, news, { frames: [...this.frames.slice(0, news.first), ...news.frames] });
    if (this.active || !news) this.timer = setTimeout(() => this.poll(), news ? (this.place > 1 ? 1500 : POLL_EVERY) : 2000);
    const settled = Boolean(news) && this.awaited && !this.active;
    if (news) this.awaited = this.active;
    this.onNews(settled);
  }

  close() {
    clearTimeout(this.timer);
    this.turn = undefined;
  }
}
