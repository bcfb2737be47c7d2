// Joins the viewer to Streamlit. The viewer never waits: the server hears of a change a moment later.

import { withDensity } from "bertviz_core/viewer/web/paint.js";
import { unpack } from "bertviz_core/viewer/web/unpack.js";
import { Viewer } from "bertviz_core/viewer/web/viewer.js";

const REPORT_DELAY = 120; // milliseconds, so that a held arrow key is one report

class Bridge {
  serial = 0; // of the user's latest change; the server echoes the latest that it has seen

  constructor(parent) {
    this.viewer = new Viewer(parent, { onChange: (view) => this.report(view) });
  }

  report(view) {
    const [serial, { input, visit }] = [++this.serial, this.viewer.detail];
    document.body.classList.add("viewer-ahead"); // until then, a link or an export would be of the old view
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.send("report", { view, serial, input, visit }), REPORT_DELAY);
    const link = document.querySelector(".st-key-step_by_step a");
    if (!link) return;
    const url = new URL(link.href);
    for (const name of ["layer", "head", "token", "target", "unit"]) url.searchParams.set(name, view[name]);
    for (const name of ["token", "target"]) if ((view[name] ?? null) === null) url.searchParams.delete(name);
    link.href = url;
  }

  /** The overview and the detail arrive apart, in either order. */
  refresh() {
    const bytes = window.bertExplorerOverview;
    if (bytes && bytes !== this.bytes) {
      const overview = unpack(bytes);
      this.bytes = bytes;
      if (overview.name !== this.overview?.name) this.overview = overview;
    }
    const { overview, detail, viewer } = this;
    if (overview?.name !== detail.overview) return;
    const first = !viewer.scene;
    if (detail.visit !== viewer.detail?.visit) this.serial = 0; // after Back or Forward, the server counts anew
    const sameTokens = String(viewer.overview?.labels) === String(overview.labels);
    const sameHeads = viewer.overview?.layers === overview.layers && viewer.overview?.heads === overview.heads;
    viewer.show(overview, detail, { keepView: detail.serial < this.serial && sameTokens && sameHeads });
    this.serial = Math.max(this.serial, detail.serial);
    document.body.classList.toggle("viewer-ahead", detail.serial < this.serial);
    if (first && document.activeElement === document.body) viewer.root.focus({ preventScroll: true, focusVisible: false });
  }
}

const bridges = new WeakMap();
let latest; // a page has one viewer

const whileMounted = (act) => () => latest?.viewer.parent.isConnected && act(latest);
window.addEventListener("bert-explorer:overview", whileMounted((bridge) => bridge.refresh()));
window.addEventListener("bert-explorer:export", whileMounted(({ viewer }) => {
  viewer.point({});
  withDensity(2, () => viewer.draw());
  viewer.root.style.setProperty("--tour-sentence", "none");
  requestAnimationFrame(() => viewer.root.style.removeProperty("--tour-sentence"));
  viewer.drawSoon();
}));
window.addEventListener("resize", whileMounted((bridge) => bridge.viewer.drawSoon()));

export default function ({ data, parentElement, setStateValue }) {
  if (!bridges.has(parentElement)) bridges.set(parentElement, new Bridge(parentElement));
  latest = Object.assign(bridges.get(parentElement), { detail: unpack(data), send: setStateValue });
  latest.refresh();
  return () => document.body.classList.remove("viewer-ahead"); // once it is gone, no answer will come
}
