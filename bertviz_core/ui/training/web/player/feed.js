// One run's frames, fetched from the server as they are computed. The page is not rerun for that.

const POLL_EVERY = 350; // milliseconds
const POLL_AT_REST = 2000; // its owner may resume it, in another tab or browser

export class Feed {
  frames = [];
  status = "";
  saved = undefined; // in a handout, the one answer that the server would give
  known = ""; // what the page was made for: "active", or the step at which the run stood

  /** `onNews(outdated)` is called after each answer; `outdated` if the run has started, stopped or gone since the page was made. */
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
    const news = this.saved ?? await fetch(`./runs/${this.id}/frames?after=${this.step}`)
      .then((response) => response.json())
      .catch(() => undefined);
    if (turn !== this.turn) return; // closed, or asked again since
    this.unreachable = !news;
    if (news) Object.assign(this, news, { frames: [...this.frames.slice(0, news.first), ...news.frames] });
    const pause = news && this.active ? (this.place > 1 ? 1500 : POLL_EVERY) : POLL_AT_REST;
    if (!news || !(this.recorded || this.gone)) this.timer = setTimeout(() => this.poll(), pause);
    const before = this.known;
    if (news) this.known = this.gone ? "gone" : this.active ? "active" : String(Math.max(0, this.step));
    this.onNews(this.known !== before);
  }

  close() {
    clearTimeout(this.timer);
    this.turn = undefined;
  }
}
